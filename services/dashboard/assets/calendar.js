// Dragging a post on the calendar. A drop sends the form that the post's Move page would.

const form = /** @type {HTMLFormElement} */ (document.getElementById("move"));
const field = form.appendChild(Object.assign(document.createElement("input"), { type: "hidden" }));

/** @type {HTMLElement | null} */
let dragged = null;

/**
 * The post, free slot or day under the pointer.
 * @param {DragEvent} event
 * @returns {HTMLElement | null}
 */
function placeOf({ target }) {
  const place = target instanceof Element && target.closest("[data-post], [data-slot], [data-date]");
  return dragged && place instanceof HTMLElement && !place.contains(dragged) ? place : null;
}

/** @param {HTMLElement | null} place */
function highlight(place) {
  document.querySelector(".drop-here")?.classList.remove("drop-here");
  place?.classList.add("drop-here");
}

document.addEventListener("dragstart", ({ target, dataTransfer }) => {
  dragged = target instanceof HTMLElement && target.dataset.post ? target : null;
  if (dragged && dataTransfer) dataTransfer.effectAllowed = "move";
});

document.addEventListener("dragover", (event) => {
  const place = placeOf(event);
  if (place) event.preventDefault();
  highlight(place);
});

document.addEventListener("dragend", () => {
  dragged = null;
  highlight(null);
});

document.addEventListener("drop", (event) => {
  const place = placeOf(event);
  if (!place || !dragged) return;
  event.preventDefault();
  const { post, slot, date } = place.dataset;
  field.name = post ? "swap_with" : "publish_at";
  field.value = post ?? slot ?? `${date}T${dragged.dataset.clock}`;
  form.action = `${form.dataset.posts}/${dragged.dataset.post}/move`;
  form.submit();
});
