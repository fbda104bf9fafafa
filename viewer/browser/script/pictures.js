// ==== Pictures: how large images are in a card, and in the enlarged one ====
//
// The styles size an image by --ratio, its width over its height.

const SHARP_FROM = 1.5; // so many of the screen's pixels to one of an image's
const SMALLEST_SIDE = 96; // in pixels; rather than go below it, the dialog scrolls

/** Smoothing suits an image that is shrunk, but blurs one that is blown up. */
const sharpness = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const { naturalWidth } = /** @type {HTMLImageElement} */ (target);
    const scale = (contentRect.width * devicePixelRatio) / naturalWidth;
    target.classList.toggle("sharp", scale >= SHARP_FROM);
  }
});

/**
 * Tell the styles a loaded image's shape. A large image gets a wider panel.
 * @param {HTMLElement} panels
 * @param {HTMLImageElement} image
 */
function measureImage(panels, image) {
  const { naturalWidth: width, naturalHeight: height } = image;
  image.style.setProperty("--ratio", String(width / height));
  const before = parseInt(panels.style.getPropertyValue("--natural")) || 0;
  panels.style.setProperty("--natural", `${Math.max(before, width)}px`);
  sharpness.observe(image);
}

/**
 * @param {HTMLElement} panels
 * @param {number} side In pixels, the longer one of each image
 */
function setSide(panels, side) {
  panels.style.setProperty("--side", `${side}px`);
}

/**
 * Make the images as large as they can be while all are in sight.
 * @param {HTMLElement} panels
 */
export function fillScreen(panels) {
  panels.classList.remove("closer");
  panels.style.overflow = "hidden"; // or a scroll bar would take room from the trials
  let [fits, tooLarge] = [SMALLEST_SIDE, Math.max(innerWidth, innerHeight) + 1];
  while (tooLarge - fits > 1) {
    const side = (fits + tooLarge) >> 1;
    setSide(panels, side);
    const isTooWide = panels.scrollWidth > panels.clientWidth;
    if (isTooWide || panels.scrollHeight > panels.clientHeight) tooLarge = side;
    else fits = side;
  }
  setSide(panels, fits);
  panels.style.overflow = "";
}

/**
 * Double an image, or bring it to its own size, around a click. The next undoes it.
 * @param {HTMLElement} panels
 * @param {HTMLImageElement} image
 * @param {MouseEvent} click
 */
export function lookCloser(panels, image, { clientX, clientY }) {
  if (!panels.classList.toggle("closer")) return fillScreen(panels);
  const before = image.getBoundingClientRect();
  const side = Math.max(before.width, before.height);
  const factor = Math.max(2, image.naturalWidth / before.width);
  setSide(panels, side * factor);

  const after = image.getBoundingClientRect();
  panels.scrollBy(
    after.left + (clientX - before.left) * factor - clientX,
    after.top + (clientY - before.top) * factor - clientY,
  );
}

/**
 * Size the images that come into some panels.
 * @param {HTMLElement} panels
 * @param {boolean} isLarge
 */
export function sizeImages(panels, isLarge) {
  let frame = 0;
  function fillSoon() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => fillScreen(panels));
  }

  /** @param {Event} event */
  function loaded({ target }) {
    if (target instanceof HTMLImageElement) measureImage(panels, target);
    if (isLarge) fillSoon();
  }
  panels.addEventListener("load", loaded, { capture: true });
  if (isLarge) new ResizeObserver(fillSoon).observe(panels, { box: "border-box" });
}
