// The zoomable thumbnail map. The server returns one picture per grid cell, and each level halves
// the cell size, so a frame draws a few hundred images regardless of the collection's size.
// Map coordinates run from 0 to 1; screen coordinates are CSS pixels.

import { buildUrl, sendRequest, showError } from "./api.js";

const THUMBNAIL_PIXELS = 160;
const MIN_CELL_PIXELS = 24;
const MAX_CONCURRENT_IMAGE_REQUESTS = 8;
const MAX_CONCURRENT_REQUESTS = 16;
const MAX_CACHE_ENTRIES = 4000;
const MIN_ZOOM = 0.5;
const MAX_ZOOM = 2000;
const KEYBOARD_ZOOM_FACTOR = 1.5;
const DRAG_THRESHOLD_PIXELS = 5;
const LABEL_HEIGHT_PIXELS = 36;
const URL_DEBOUNCE_MILLISECONDS = 250;

const map = document.getElementById("map");
const canvas = map.querySelector("canvas");
const context = canvas.getContext("2d");
const cellsPerTile = Number(map.dataset.cellsPerTile);
const maxLevel = Number(map.dataset.maxLevel);

// LRU caches. A null value marks a request that is pending, or an image that failed to load.
const tileCache = new Map();
const imageCache = new Map();
const activePointers = new Map();

// The edges contain only outliers, so a wide window starts zoomed in.
const defaultZoom = clamp((0.8 * map.clientWidth) / map.clientHeight, 1, 1.8);
const view = {
  x: readNumberParameter("x", 0.5),
  y: readNumberParameter("y", 0.5),
  zoom: readNumberParameter("zoom", defaultZoom),
};

let width = 0;
let height = 0;
let pendingRequestCount = 0;
let dragDistance = 0;
let renderedLevel = 0;
// Sorted by distance from the centre of the screen.
let visibleCells = [];
let hoverPoint = null;
let animationFrameId = null;
let urlUpdateTimer;

function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

function readNumberParameter(name, defaultValue) {
  const value = parseFloat(new URLSearchParams(location.search).get(name));
  return Number.isFinite(value) ? value : defaultValue;
}

// Returns the side of the whole map in pixels.
function getScale() {
  return 0.94 * Math.min(width, height) * view.zoom;
}

function toScreenPoint(x, y) {
  return [(x - view.x) * getScale() + width / 2, (y - view.y) * getScale() + height / 2];
}

// The minimum cell size grows slowly with the zoom. Cells split when they reach twice that size.
function computeTargetLevel() {
  const cellPixels = Math.min(MIN_CELL_PIXELS * view.zoom ** 0.4, THUMBNAIL_PIXELS / 2);
  return clamp(Math.floor(Math.log2(getScale() / cellPixels / cellsPerTile)), 0, maxLevel);
}

// Marks `key` as recently used, and evicts the oldest entry if `cache` is full.
function readCache(cache, key) {
  const value = cache.get(key);
  if (cache.delete(key)) cache.set(key, value);
  if (cache.size > MAX_CACHE_ENTRIES) cache.delete(cache.keys().next().value);
  return value;
}

// Returns the first and last visible tile index on one axis.
function computeTileRange(center, screenPixels, tileCount) {
  const halfExtent = screenPixels / 2 / getScale();
  return [center - halfExtent, center + halfExtent].map((edge) => clamp(Math.floor(edge * tileCount), 0, tileCount - 1));
}

// Returns the cells of the visible tiles at `level`, with a null for each tile that has not
// loaded, and requests those tiles.
function loadVisibleCells(level) {
  const [firstColumn, lastColumn] = computeTileRange(view.x, width, 2 ** level);
  const [firstRow, lastRow] = computeTileRange(view.y, height, 2 ** level);
  const tiles = [];
  for (let row = firstRow; row <= lastRow; row++) {
    for (let column = firstColumn; column <= lastColumn; column++) {
      const key = `${level}/${column}/${row}`;
      if (!tileCache.has(key) && pendingRequestCount < MAX_CONCURRENT_REQUESTS) fetchTile(key);
      tiles.push(readCache(tileCache, key) ?? null);
    }
  }
  return tiles.flat();
}

function listCachedCells(level) {
  const entries = [...tileCache].filter(([key]) => key.startsWith(`${level}/`));
  return entries.flatMap(([, cells]) => cells ?? []);
}

async function fetchTile(key) {
  tileCache.set(key, null);
  pendingRequestCount += 1;
  try {
    const response = await sendRequest(buildUrl(`api/v1/map/${key}`));
    const tile = await response.json();
    tileCache.set(key, tile.items);
  } catch (error) {
    tileCache.set(key, []);
    showError(error);
  }
  pendingRequestCount -= 1;
  scheduleRender();
}

async function fetchImage(pictureId) {
  imageCache.set(pictureId, null);
  pendingRequestCount += 1;
  const image = new Image();
  image.src = buildUrl(`iiif/thumbnails/${pictureId}.jpg`, { size: THUMBNAIL_PIXELS });
  try {
    await image.decode();
    imageCache.set(pictureId, image);
  } catch {
    // The cell keeps its placeholder.
  }
  pendingRequestCount -= 1;
  scheduleRender();
}

// Adds screen positions to `cells`, drops those off screen, and sorts the rest from the centre.
function layOutCells(cells, level) {
  const cellCount = cellsPerTile * 2 ** level;
  const size = getScale() / cellCount;
  const getCenterDistance = ({ left, top }) => Math.hypot(left + (size - width) / 2, top + (size - height) / 2);
  return cells
    .map((cell) => {
      const [left, top] = toScreenPoint(cell.column / cellCount, cell.row / cellCount);
      return { ...cell, left, top, size, imageSize: size - Math.min(3, size / 16) };
    })
    .filter(({ left, top }) => left > -size && top > -size && left < width && top < height)
    .sort((first, second) => getCenterDistance(first) - getCenterDistance(second));
}

// Draws the central square of the cell's thumbnail, or a placeholder.
function drawCell({ id, left, top, imageSize }) {
  const image = readCache(imageCache, id);
  if (!image) {
    context.fillRect(left, top, imageSize, imageSize);
    return;
  }
  const cropSize = Math.min(image.width, image.height);
  const cropLeft = (image.width - cropSize) / 2;
  const cropTop = (image.height - cropSize) / 2;
  context.drawImage(image, cropLeft, cropTop, cropSize, cropSize, left, top, imageSize, imageSize);
}

// Outlines the hovered cell or, with keyboard focus, the central one.
function drawSelection(color) {
  const hoveredCell = hoverPoint ? findCellAt(...hoverPoint) : null;
  const hasKeyboardFocus = !hoverPoint && canvas.matches(":focus-visible");
  const selectedCell = hasKeyboardFocus ? visibleCells[0] : hoveredCell;
  if (selectedCell) {
    context.strokeStyle = color;
    context.lineWidth = 3;
    context.strokeRect(selectedCell.left, selectedCell.top, selectedCell.imageSize, selectedCell.imageSize);
  }
  canvas.classList.toggle("clickable", Boolean(hoveredCell));
  canvas.title = hoveredCell?.count > 1 ? `One of ${hoveredCell.count.toLocaleString("en")} here` : "";
}

function renderFrame() {
  animationFrameId = null;
  const targetLevel = computeTargetLevel();
  const targetCells = loadVisibleCells(targetLevel);
  // The previous level stays on screen until all tiles of the target level have loaded.
  const isLevelLoaded = !targetCells.includes(null);
  if (isLevelLoaded) renderedLevel = targetLevel;
  visibleCells = layOutCells(isLevelLoaded ? targetCells : listCachedCells(renderedLevel), renderedLevel);

  const style = getComputedStyle(canvas);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.fillStyle = style.color;
  for (const cell of visibleCells) {
    const canFetch = isLevelLoaded && pendingRequestCount < MAX_CONCURRENT_IMAGE_REQUESTS;
    if (canFetch && !imageCache.has(cell.id)) fetchImage(cell.id);
    drawCell(cell);
  }
  drawSelection(style.caretColor);
  map.ariaBusy = pendingRequestCount > 0;
  positionClusterLabels();
}

// Labels are in descending order of cluster size, so of two that overlap the smaller is hidden.
function positionClusterLabels() {
  const shownLabels = [];
  for (const label of map.querySelectorAll(".cluster-label")) {
    const [x, y] = toScreenPoint(label.dataset.x, label.dataset.y);
    const halfWidth = 4 * label.textContent.length + 16;
    const isOffScreen = x < 0 || y < 0 || x > width || y > height;
    const overlaps = (other) =>
      Math.abs(other.x - x) < halfWidth + other.halfWidth && Math.abs(other.y - y) < LABEL_HEIGHT_PIXELS;
    label.hidden = isOffScreen || shownLabels.some(overlaps);
    if (label.hidden) continue;
    shownLabels.push({ x, y, halfWidth });
    label.style.transform = `translate(${x}px, ${y}px) translate(-50%, -50%)`;
  }
}

function scheduleRender() {
  animationFrameId ??= requestAnimationFrame(renderFrame);
}

function findCellAt(x, y) {
  return visibleCells.find(({ left, top, size }) => x >= left && x < left + size && y >= top && y < top + size);
}

function saveViewInUrl() {
  const parameters = Object.entries(view).map(([name, value]) => [name, Number(value.toFixed(5))]);
  history.replaceState(null, "", `?${new URLSearchParams(parameters)}`);
}

function setViewCenter(x, y) {
  view.x = clamp(x, 0, 1);
  view.y = clamp(y, 0, 1);
  scheduleRender();
  clearTimeout(urlUpdateTimer);
  urlUpdateTimer = setTimeout(saveViewInUrl, URL_DEBOUNCE_MILLISECONDS);
}

function panView(deltaX, deltaY) {
  setViewCenter(view.x - deltaX / getScale(), view.y - deltaY / getScale());
}

// Keeps the screen point (anchorX, anchorY) fixed.
function zoomView(factor, anchorX = width / 2, anchorY = height / 2) {
  const previousScale = getScale();
  view.zoom = clamp(view.zoom * factor, MIN_ZOOM, MAX_ZOOM);
  const shiftPerPixel = 1 / previousScale - 1 / getScale();
  setViewCenter(view.x + (anchorX - width / 2) * shiftPerPixel, view.y + (anchorY - height / 2) * shiftPerPixel);
}

function openPicture(cell) {
  if (cell) location.assign(buildUrl(`pictures/${cell.id}`));
}

function getDistance([x1, y1], [x2, y2]) {
  return Math.hypot(x1 - x2, y1 - y2);
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  // A second pointer starts a pinch, which must not end in a click.
  dragDistance = activePointers.size > 0 ? Infinity : 0;
  activePointers.set(event.pointerId, [event.offsetX, event.offsetY]);
});
canvas.addEventListener("pointermove", (event) => {
  const point = [event.offsetX, event.offsetY];
  const previousPoint = activePointers.get(event.pointerId);
  hoverPoint = point;
  if (!previousPoint) {
    scheduleRender();
    return;
  }
  dragDistance += getDistance(point, previousPoint);
  activePointers.set(event.pointerId, point);
  const [, pinchPoint] = [...activePointers].find(([pointerId]) => pointerId !== event.pointerId) ?? [];
  if (pinchPoint) {
    const factor = Math.max(1, getDistance(point, pinchPoint)) / Math.max(1, getDistance(previousPoint, pinchPoint));
    zoomView(factor, ...pinchPoint);
  } else {
    panView(point[0] - previousPoint[0], point[1] - previousPoint[1]);
  }
});
canvas.addEventListener("lostpointercapture", (event) => activePointers.delete(event.pointerId));
canvas.addEventListener("pointerleave", () => {
  hoverPoint = null;
  scheduleRender();
});
canvas.addEventListener("click", (event) => {
  if (dragDistance < DRAG_THRESHOLD_PIXELS) openPicture(findCellAt(event.offsetX, event.offsetY));
});
map.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    // A trackpad pinch arrives as a wheel event with `ctrlKey` and small deltas.
    const sensitivity = event.ctrlKey ? 0.01 : 0.002;
    zoomView(Math.exp(-event.deltaY * sensitivity), event.clientX - left, event.clientY - top);
  },
  { passive: false },
);
map.addEventListener("click", ({ target }) => {
  if (target.dataset.zoom) zoomView(Number(target.dataset.zoom));
});
canvas.addEventListener("focus", scheduleRender);
canvas.addEventListener("blur", scheduleRender);

const KEY_HANDLERS = {
  ArrowLeft: (step) => panView(step, 0),
  ArrowRight: (step) => panView(-step, 0),
  ArrowUp: (step) => panView(0, step),
  ArrowDown: (step) => panView(0, -step),
  "+": () => zoomView(KEYBOARD_ZOOM_FACTOR),
  "=": () => zoomView(KEYBOARD_ZOOM_FACTOR),
  "-": () => zoomView(1 / KEYBOARD_ZOOM_FACTOR),
};

canvas.addEventListener("keydown", (event) => {
  if (event.key === "Enter") openPicture(visibleCells[0]);
  const handler = KEY_HANDLERS[event.key];
  if (!handler || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  hoverPoint = null;
  handler(visibleCells[0]?.size ?? MIN_CELL_PIXELS);
});

new ResizeObserver(() => {
  width = canvas.clientWidth;
  height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  view.zoom = clamp(view.zoom, MIN_ZOOM, MAX_ZOOM);
  renderFrame();
}).observe(canvas);
