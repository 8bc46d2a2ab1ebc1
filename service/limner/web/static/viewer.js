// Starts Mirador on the manifest and canvas given by the page.

const { manifest, canvas } = document.getElementById("viewer").dataset;

Mirador.viewer({
  id: "viewer",
  selectedTheme: matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light",
  windows: [{ manifestId: manifest, canvasId: canvas || undefined }],
  window: { allowClose: false, allowMaximize: false, sideBarOpen: true, sideBarPanel: "annotations" },
  workspaceControlPanel: { enabled: false },
});
