// Pan and zoom, boxes and evidence that open without a page load, and the editor's line numbers.
// Every page is whole without this.
"use strict";

const isPlainClick = (event) => !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey);

// Null where the server did not give the page. The caller then goes to the address, which shows why.
async function fetchPage(address) {
  const text = await fetch(address).then((reply) => (reply.ok ? reply.text() : null), () => null);
  return text && new DOMParser().parseFromString(text, "text/html");
}

// What the address says of the picture. Which edge is chosen makes no difference to it.
function pictureAsked() {
  const parameters = new URLSearchParams(location.search);
  parameters.delete("edge");
  return String(parameters);
}

// The part of the picture that is in sight. It is kept for each address, so that Back and Reload return to it.
class Viewport {
  scale = 1;
  drawn = pictureAsked();

  constructor(canvas) {
    this.canvas = canvas;
  }

  get picture() {
    return this.canvas.querySelector("svg");
  }

  // On a narrow screen the frame grows with the picture, up to its greatest height.
  get fitting() {
    const { width, height } = this.picture.viewBox.baseVal;
    const room = parseFloat(getComputedStyle(this.canvas).maxHeight) || this.canvas.offsetHeight;
    return Math.min((this.canvas.offsetWidth - 4) / width, (room - 4) / height, 1.15);
  }

  resize(scale) {
    const { width, height } = this.picture.viewBox.baseVal;
    this.scale = scale;
    this.picture.setAttribute("width", width * scale);
    this.picture.setAttribute("height", height * scale);
  }

  // The point of the picture that is at (x, y) in the window stays there.
  zoomTo(wanted, x, y) {
    const frame = this.canvas.getBoundingClientRect();
    const before = this.picture.getBoundingClientRect();
    x ??= frame.left + frame.width / 2;
    y ??= frame.top + frame.height / 2;
    this.resize(Math.min(Math.max(wanted, Math.min(this.fitting, 0.2)), 3));
    const after = this.picture.getBoundingClientRect();
    this.canvas.scrollBy(
      after.left + ((x - before.left) / before.width) * after.width - x,
      after.top + ((y - before.top) / before.height) * after.height - y,
    );
  }

  // Too small to read is worse than not all in sight. Of the views that have the start, this takes the fullest.
  open() {
    this.resize(Math.max(this.fitting, 0.72));
    const onScreen = innerHeight - this.canvas.getBoundingClientRect().top;
    const [width, height] = [this.canvas.clientWidth, Math.min(this.canvas.clientHeight, Math.max(onScreen, 200))];
    const origin = this.picture.getBoundingClientRect();
    const place = (element) => {
      const { left, top, width, height } = element.getBoundingClientRect();
      return new DOMRect(left - origin.left, top - origin.top, width, height);
    };
    const start = place(this.picture.querySelector(".label[aria-current]") ?? this.picture.querySelector(".start"));
    const boxes = [...this.picture.querySelectorAll(".box")].map(place);
    const shares = [0.5, 0.3, 0.7, 0.15, 0.85];
    const views = [...shares, 0.03, 0.97].flatMap((across) => shares.map((down) => {
      const [left, top] = [start.left - across * (width - start.width), start.top - down * (height - start.height)];
      const part = (from, to, begin, size) => Math.max(Math.min(to, begin + size) - Math.max(from, begin), 0);
      const seen = boxes.map((box) => part(box.left, box.right, left, width) * part(box.top, box.bottom, top, height));
      return { left, top, seen: Math.round(seen.reduce((sum, area) => sum + area)) };
    }));
    this.canvas.scrollTo(views.reduce((best, view) => (view.seen > best.seen ? view : best)));
  }

  save() {
    const view = { scale: this.scale, left: this.canvas.scrollLeft, top: this.canvas.scrollTop };
    sessionStorage.setItem(this.drawn, JSON.stringify(view));
  }

  restore() {
    const view = JSON.parse(sessionStorage.getItem(this.drawn));
    if (!view) return this.open();
    this.resize(view.scale);
    this.canvas.scrollTo(view);
  }
}

function enableZoom(viewport) {
  const { canvas } = viewport;
  const steps = { in: () => viewport.scale * 1.25, out: () => viewport.scale / 1.25, fit: () => viewport.fitting };
  const step = (name) => name && viewport.zoomTo(steps[name]());
  const buttons = document.querySelector(".zoom");
  buttons.hidden = false;
  buttons.addEventListener("click", (event) => step(event.target.dataset.zoom));
  canvas.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey) step({ "+": "in", "=": "in", "-": "out", 0: "fit" }[event.key]);
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const factor = Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150);
    viewport.zoomTo(viewport.scale * factor, event.clientX, event.clientY);
  }, { passive: false });

  let pinch = null;
  const spread = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  canvas.addEventListener("touchstart", ({ touches }) => {
    pinch = touches.length === 2 ? viewport.scale / spread(touches) : null;
  }, { passive: true });
  canvas.addEventListener("touchmove", (event) => {
    if (!pinch || event.touches.length !== 2) return;
    if (event.cancelable) event.preventDefault();
    const [a, b] = event.touches;
    viewport.zoomTo(pinch * spread(event.touches), (a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2);
  }, { passive: false });
}

// A finger scrolls the picture by itself. A mouse drags it, and a drag is no click.
function enableDragging(canvas) {
  let last = null;
  let dragged = 0;
  const onScrollbar = (event) =>
    event.target === canvas && (event.offsetX >= canvas.clientWidth || event.offsetY >= canvas.clientHeight);
  canvas.addEventListener("pointerdown", (event) => {
    last = event.pointerType === "mouse" && event.button === 0 && !onScrollbar(event) ? event : null;
    dragged = 0;
  });
  window.addEventListener("pointermove", (event) => {
    if (!last) return;
    const [across, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
    canvas.scrollBy(across, down);
    dragged += Math.abs(across) + Math.abs(down);
    last = event;
  });
  window.addEventListener("pointerup", () => (last = null));
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  canvas.addEventListener("click", (event) => {
    if (dragged > 4 && event.detail) event.preventDefault();
  });
}

// Opening a box is a step in the history. The picture is laid out anew, and that box stays where it was.
function enableOpening(viewport) {
  let turn = 0;

  async function redraw(address) {
    const mine = ++turn;
    const page = await fetchPage(address);
    if (mine !== turn) return false;
    if (!page?.querySelector(".picture")) return location.assign(address);
    for (const part of [".picture", "#cut", "figcaption", "#evidence > div"]) {
      document.querySelector(part).replaceWith(page.querySelector(part));
    }
    document.querySelector("#evidence").hidden = page.querySelector("#evidence").hidden;
    return true;
  }

  viewport.canvas.addEventListener("click", async (event) => {
    const link = event.target.closest("[data-opens]");
    if (!link || !isPlainClick(event)) return;
    event.preventDefault();
    const address = new URL(location.href);
    address.searchParams.set("open", new URL(link.getAttribute("href"), address).searchParams.get("open") ?? "");
    const box = () => document.querySelector(`[data-box="${link.dataset.opens}"]`);
    const before = box().getBoundingClientRect();
    viewport.save();
    if (!(await redraw(address))) return;
    history.pushState(null, "", address);
    viewport.drawn = pictureAsked();
    viewport.resize(viewport.scale);
    const after = box().getBoundingClientRect();
    viewport.canvas.scrollBy(after.left - before.left, after.top - before.top);
    (document.querySelector(`.${link.classList[0]}[data-opens="${link.dataset.opens}"]`) ?? box()).focus({ preventScroll: true });
  });
  window.addEventListener("popstate", async () => {
    if (pictureAsked() === viewport.drawn) return;
    viewport.save();
    if (!(await redraw(location.href))) return;
    viewport.drawn = pictureAsked();
    viewport.restore();
  });
}

function enableEvidence(panel) {
  let latest = null;

  function mark(id) {
    const here = new URL(location.href);
    if (id) here.searchParams.set("edge", id);
    else here.searchParams.delete("edge");
    history.replaceState(null, "", here.search);
    panel.hidden = !id;
    for (const link of document.querySelectorAll(".picture [data-edge]")) {
      if (link.dataset.edge === id) link.setAttribute("aria-current", "true");
      else link.removeAttribute("aria-current");
    }
  }

  function close(event) {
    event.preventDefault();
    const origin = latest ?? document.querySelector(".label[aria-current]");
    mark(null);
    origin?.focus();
  }

  document.addEventListener("click", async (event) => {
    const link = event.target.closest("[data-edge]");
    if (!link || !isPlainClick(event)) return;
    event.preventDefault();
    latest = link;
    const id = link.dataset.edge;
    const asked = new URLSearchParams({ id, as_of: new URL(location.href).searchParams.get("as_of") ?? "" });
    const found = (await fetchPage(`/edge?${asked}`))?.querySelector(".evidence");
    if (latest !== link) return;
    if (!found) return location.assign(`/edge?${asked}`);
    panel.lastElementChild.replaceChildren(found);
    mark(id);
    // The panel takes room from the picture, and may have covered the arrow.
    if (link.closest(".picture")) link.scrollIntoView({ block: "nearest", inline: "nearest" });
    panel.scrollTop = 0;
    panel.focus();
  });
  panel.querySelector(".close").addEventListener("click", close);
  panel.addEventListener("keydown", (event) => event.key === "Escape" && close(event));
}

function enableLineNumbers(editor) {
  const gutter = editor.previousElementSibling;
  const lines = () => editor.value.split("\n");
  const number = (faulty) => {
    gutter.replaceChildren(...lines().map((_, index) =>
      Object.assign(document.createElement(index + 1 === faulty ? "mark" : "div"), { textContent: index + 1 })));
    gutter.scrollTop = editor.scrollTop;
  };
  const faulty = Number(editor.dataset.line);
  gutter.hidden = false;
  number(faulty);
  editor.addEventListener("input", () => number());
  editor.addEventListener("scroll", () => (gutter.scrollTop = editor.scrollTop));
  if (!faulty) return;
  const start = lines().slice(0, faulty - 1).reduce((sum, line) => sum + line.length + 1, 0);
  editor.setSelectionRange(start, start);
  editor.scrollTop = (faulty - 0.5) * parseFloat(getComputedStyle(editor).lineHeight) - editor.clientHeight / 2;
  window.addEventListener("load", () => editor.focus({ preventScroll: true }));
}

// On a phone the filters would push the picture off the first screen.
if (matchMedia("(max-width: 640px)").matches) document.querySelector(".narrowing:not([data-stays])")?.removeAttribute("open");

for (const canvas of document.querySelectorAll(".canvas")) {
  const viewport = new Viewport(canvas);
  enableZoom(viewport);
  enableDragging(canvas);
  enableOpening(viewport);
  enableEvidence(document.querySelector("#evidence"));
  if (performance.getEntriesByType("navigation")[0].type === "navigate") viewport.open();
  else viewport.restore();
  window.addEventListener("pagehide", () => viewport.save());
}
document.querySelectorAll(".editor textarea").forEach(enableLineNumbers);

// A time and "Now" exclude each other.
for (const picker of document.querySelectorAll(".at")) {
  const [time, now] = picker.querySelectorAll("input");
  time.addEventListener("input", () => (now.checked = false));
  now.addEventListener("input", () => (time.value = ""));
}
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  document.querySelector(".search input").select();
});
