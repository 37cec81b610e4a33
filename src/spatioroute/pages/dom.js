// Text is only ever appended as text, never parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A row of pictures, each of which opens large. A picture is {src, alt}.
function frameStrip(pictures) {
  return element("div", {className: "frames"}, ...pictures.map(picture =>
    element("button", {type: "button", title: picture.alt, onclick: () => enlarge(picture)}, element("img", picture))));
}

function enlarge(picture) {
  const close = element("form", {method: "dialog"}, element("button", {}, "Close"), ` ${picture.alt}`);
  const dialog = element("dialog", {className: "enlarged", ariaLabel: picture.alt}, element("img", picture), close);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("click", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
}

const REASONS = {
  not_spatial: "it is about looks",
  not_understood: "the question was not understood",
  not_found: "nothing on the map fits",
  no_position: "the asker could not be placed",
  ambiguous: "the map leaves it open",
  no_map: "there is no map",
};

// Who answered, and why.
function provenance({source, reason, confidence}) {
  const why = REASONS[reason];
  if (source === "geometry" && why) return `A guess from the map: ${why}`;
  if (source === "geometry") return `Measured on the map${confidence ? `, ${Math.round(100 * confidence)}% sure` : ""}`;
  if (source === "vlm") return `From the frames, by the VLM${why ? `: ${why}` : ""}`;
  return source ? `Not answered${why ? `: ${why}` : ""}` : "";
}
