// Pan and zoom, and evidence without a page load. Every page is whole without this.
"use strict";

function enablePanAndZoom(canvas) {
  const picture = canvas.querySelector("svg");
  const { width, height } = picture.viewBox.baseVal;
  // On a narrow screen the frame grows with the picture, up to its greatest height.
  const room = () => parseFloat(getComputedStyle(canvas).maxHeight) || canvas.offsetHeight;
  const fitting = () => Math.min((canvas.offsetWidth - 4) / width, (room() - 4) / height, 1.15);
  let scale = 1;

  // The point of the picture that is at (x, y) in the window stays there.
  function zoomTo(wanted, x, y) {
    const frame = canvas.getBoundingClientRect();
    const before = picture.getBoundingClientRect();
    x ??= frame.left + frame.width / 2;
    y ??= frame.top + frame.height / 2;
    scale = Math.min(Math.max(wanted, Math.min(fitting(), 0.2)), 3);
    picture.setAttribute("width", width * scale);
    picture.setAttribute("height", height * scale);
    const after = picture.getBoundingClientRect();
    canvas.scrollBy(
      after.left + ((x - before.left) / before.width) * after.width - x,
      after.top + ((y - before.top) / before.height) * after.height - y,
    );
  }

  const steps = { in: () => zoomTo(scale * 1.25), out: () => zoomTo(scale / 1.25), fit: () => zoomTo(fitting()) };
  const buttons = document.querySelector(".zoom");
  buttons.hidden = false;
  buttons.addEventListener("click", (event) => steps[event.target.dataset.zoom]?.());
  canvas.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey) steps[{ "+": "in", "=": "in", "-": "out", 0: "fit" }[event.key]]?.();
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomTo(scale * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), event.clientX, event.clientY);
  }, { passive: false });

  // A finger scrolls the picture by itself. A mouse drags it, and a drag is no click.
  let last = null;
  let dragged = 0;
  canvas.addEventListener("pointerdown", (event) => {
    last = event.pointerType === "mouse" && event.button === 0 && !onScrollbar(event) ? event : null;
    dragged = 0;
  });
  const onScrollbar = (event) =>
    event.target === canvas && (event.offsetX >= canvas.clientWidth || event.offsetY >= canvas.clientHeight);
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

  // Too small to read is worse than not all in sight: a large picture opens at its start.
  zoomTo(Math.max(fitting(), 0.72));
  const frame = canvas.getBoundingClientRect();
  const start = (picture.querySelector(".label[aria-current]") ?? picture.querySelector(".start")).getBoundingClientRect();
  canvas.scrollBy(
    start.left + start.width / 2 - frame.left - frame.width / 2,
    start.top + start.height / 2 - frame.top - frame.height / 2,
  );
}

function enableEvidence(panel) {
  let latest = null;
  document.addEventListener("click", async (event) => {
    const link = event.target.closest("[data-edge]");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    latest = link;
    const id = link.dataset.edge;
    const here = new URL(location.href);
    here.searchParams.set("edge", id);
    const asked = new URLSearchParams({ id, as_of: here.searchParams.get("as_of") ?? "" });
    const text = await fetch(`${location.origin}/edge?${asked}`).then((reply) => reply.text(), () => "");
    if (latest !== link) return;
    const found = new DOMParser().parseFromString(text, "text/html").querySelector(".evidence");
    if (!found) return location.assign(here);
    panel.replaceChildren(found);
    history.replaceState(null, "", here.search);
    for (const other of document.querySelectorAll(".picture [data-edge]")) {
      if (other.dataset.edge === id) other.setAttribute("aria-current", "true");
      else other.removeAttribute("aria-current");
    }
    panel.scrollTop = 0;
    panel.focus();
  });
  panel.addEventListener("keydown", (event) => {
    if (event.key === "Escape") latest?.focus();
  });
}

if (document.querySelector(".canvas")) {
  enablePanAndZoom(document.querySelector(".canvas"));
  enableEvidence(document.querySelector("#evidence"));
}
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  document.querySelector(".search input").select();
});
