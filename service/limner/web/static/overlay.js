// Blends the aligned images of a motif match, by opacity or by difference.

const overlay = document.querySelector(".overlay");
const fadeSlider = document.getElementById("fade");
const differenceCheckbox = document.getElementById("difference");

function updateOverlay() {
  overlay.style.setProperty("--fade", fadeSlider.value / 100);
  overlay.classList.toggle("difference", differenceCheckbox.checked);
}

document.addEventListener("input", updateOverlay);
updateOverlay();
