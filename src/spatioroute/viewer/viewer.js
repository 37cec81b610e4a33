const STEP = 0.25, TURN = 15;  // Metres and degrees, for one key press.
const DRAG_PIXELS = 8;
const REMEMBERED = 8;
const byId = id => document.getElementById(id);

// `stood` is a pose that was set on the drawing. `pose` is the one that is drawn, which words or an answer may give.
const state = {objects: [], plan: null, stood: null, pose: null, meant: [], route: null, history: [], chosen: null};
let waiting = 0, asked = 0, placings = 0;

async function call(name, given = {}) {
  const response = await fetch(`api/${name}`, {method: "POST", body: JSON.stringify(given)})
    .catch(() => { throw new Error("The server has stopped. Run `spatioroute-agent view` again."); });
  const reply = await response.json().catch(() => ({error: `The server failed (${response.status}).`}));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// Work that outlasts a moment shows what the server is doing.
async function slowly(name, given) {
  waiting++;
  const poll = setInterval(async () => {
    byId("working").hidden = false;
    byId("doing").textContent = (await call("progress").catch(() => ({}))).doing || "Working";
  }, 400);
  try {
    return await call(name, given);
  } finally {
    clearInterval(poll);
    if (!--waiting) byId("working").hidden = true;
  }
}

function draw() {
  if (!byId("room").hasAttribute("hidden")) drawRoom(byId("room"), state);
}

async function loadMap() {
  try {
    const map = await slowly("map");
    Object.assign(state, {objects: map.objects, plan: map.plan, pose: state.pose ?? map.pose, meant: state.meant.map(m => onMap(m, map.objects) ?? m)});
    byId("about-map").textContent = [...(map.objects.length ? [] : ["No objects were found."]), ...map.notes].join(" ");
    for (const id of ["room", "help", "objects-heading"]) byId(id).removeAttribute("hidden");
    const sorted = map.objects.toSorted((a, b) => a.label.localeCompare(b.label, "en", {numeric: true}));
    byId("objects").replaceChildren(...sorted.map(object =>
      element("li", {}, element("button", {type: "button", onclick: () => choose(object)}, object.label))));
    draw();
  } catch (error) {
    byId("about-map").textContent = `There is no map. ${error.message}`;
  }
}

const onMap = (found, objects = state.objects) => objects.find(object => `${object.outline}` === `${found.outline}`);

async function place() {
  const mine = ++placings, situation = byId("situation").value;
  try {
    const placed = await slowly("place", {situation, pose: state.stood});
    if (mine !== placings) return;
    const surely = state.stood ? "" : ` I am ${Math.round(100 * placed.chance)}% sure${placed.oriented ? "" : ", and do not know which way you face"}.`;
    byId("placed").textContent = placed.sentence + surely;
    state.pose = placed.pose;
  } catch (error) {
    byId("placed").textContent = error.message;
    state.pose = state.stood;
  }
  draw();
}

function stand(pose) {
  Object.assign(state, {stood: pose, pose, meant: [], route: null});
  byId("situation").value = "";
  draw();
}

async function ask() {
  const mine = ++asked, question = byId("question").value;
  try {
    const answer = await slowly("ask", {question, situation: byId("situation").value, pose: state.stood, history: state.history});
    if (mine !== asked) return;
    state.history = [...state.history, [question, answer.text]].slice(-REMEMBERED);
    const meant = answer.objects.map(found => onMap(found) ?? found);
    Object.assign(state, {meant, route: answer.route, pose: answer.pose ?? state.pose});
    const about = meant.length ? `. Meant: ${meant.map(object => object.label).join(", ")}` : "";
    byId("answer").replaceChildren(
      element("p", {className: "said"}, answer.sentence || answer.answer),
      ...[`${provenance(answer)}${about}.`, ...answer.notes].map(text => element("p", {className: "note"}, text)));
    byId("looked").replaceChildren(frameStrip(answer.pictures));
    draw();
    if (!meant.every(found => onMap(found))) await loadMap();  // It was found on request.
  } catch (error) {
    byId("answer").replaceChildren(element("p", {className: "said wrong"}, error.message));
  }
}

async function choose(object) {
  state.chosen = object;
  byId("object-label").textContent = object.label;
  byId("object-about").textContent = object.about;
  byId("new-name").value = object.name;
  for (const id of ["views", "refused"]) byId(id).replaceChildren();
  byId("object").showModal();
  const {pictures} = await call("views", {id: object.id, fingerprint: object.fingerprint}).catch(() => ({pictures: []}));
  if (state.chosen === object) byId("views").replaceChildren(frameStrip(pictures));
}

async function correct(name) {
  try {
    const {line, file} = await slowly("correct", {id: state.chosen.id, fingerprint: state.chosen.fingerprint, name});
    byId("object").close();
    Object.assign(state, {meant: [], route: null});
    await loadMap();
    byId("about-map").textContent = `Added "${line}" to ${file}. Delete that line to undo it.`;
    byId("room").focus({preventScroll: true});
  } catch (error) {
    byId("refused").textContent = error.message;
    await loadMap();  // It may have been corrected elsewhere.
  }
}

function pointAt(event) {
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("room").getScreenCTM().inverse());
  return [point.x, -point.y];
}

byId("room").addEventListener("pointerdown", down => {
  const drawing = byId("room"), [x, y] = pointAt(down), object = down.target.object;
  let dragged = false;
  drawing.onclick = null;
  drawing.setPointerCapture(down.pointerId);
  drawing.onpointermove = move => {
    dragged ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > DRAG_PIXELS;
    const [toX, toY] = pointAt(move);
    if (dragged) stand([x, y, Math.atan2(toY - y, toX - x) * 180 / Math.PI]);
  };
  drawing.onpointerup = drawing.onpointercancel = () => {
    drawing.onpointermove = drawing.onpointerup = drawing.onpointercancel = null;
    if (!dragged && object) {
      drawing.onclick = () => choose(object);  // A tap's click comes after this, and would land in a dialog opened now.
      return;
    }
    if (!dragged) stand([x, y, state.pose?.[2] ?? 90]);
    place();
  };
});

byId("room").addEventListener("keydown", event => {
  const [step, turn] = {ArrowUp: [STEP, 0], ArrowDown: [-STEP, 0], ArrowLeft: [0, TURN], ArrowRight: [0, -TURN]}[event.key] ?? [];
  if (step === undefined) return;
  event.preventDefault();
  const box = byId("room").viewBox.baseVal;
  const [x, y, heading] = state.pose ?? [box.x + box.width / 2, -box.y - box.height / 2, 90];
  stand([x + step * Math.cos(heading * Math.PI / 180), y + step * Math.sin(heading * Math.PI / 180), heading + turn]);
  place();
});

const submits = {placing: place, asking: ask, renaming: () => correct(byId("new-name").value.trim() || state.chosen.name)};
for (const [id, action] of Object.entries(submits)) {
  byId(id).addEventListener("submit", event => { event.preventDefault(); action(); });
}
byId("situation").addEventListener("input", () => Object.assign(state, {stood: null, meant: [], route: null}));
byId("remove").addEventListener("click", () => correct());
// The second half of a double tap or click on an object lands in its dialog, and must press nothing there.
byId("object").addEventListener("click", event => {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}, {capture: true});
byId("close").addEventListener("click", () => byId("object").close());
addEventListener("resize", draw);

call("scene").then(({name, frames}) => {
  byId("name").textContent = document.title = name;
  byId("frames-heading").hidden = !frames.length;
  byId("frames").replaceChildren(frameStrip(frames));
}, error => { byId("answer").textContent = error.message; });
loadMap();
