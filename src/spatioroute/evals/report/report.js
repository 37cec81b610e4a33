const PAGE = 50;
const MARKS = {"right": "✓ ", "partly right": "◐ ", "wrong": "✗ "};
const SOURCES = {geometry: "geometry", vlm: "VLM", agent: "agent", none: "nobody"};

function result(question, run) {
  if (run.pending) return "not run";
  if (!question.answers.length) return "";
  return run.credit === 1 ? "right" : run.credit > 0 ? "partly right" : "wrong";
}

function drawing(data, question, run) {
  const svg = shape("svg", {class: "room", role: "img", "aria-label": `The room from above. ${run.evidence ?? ""}`});
  const objects = data.rooms[question.scene] ?? [], meant = (run.objects ?? []).map(number => objects[number]);
  requestAnimationFrame(() => drawRoom(svg, {objects, meant, pose: run.pose, route: run.route}));  // Once it has a size.
  return [svg, element("p", {className: "note"}, "The other outlines are what other answers in this scene measured.")];
}

function detail(data, question, run, label) {
  const parts = [element("h3", {}, label), element("p", {className: "note"}, provenance(run))];
  if (run.pose || run.objects) parts.push(...drawing(data, question, run));
  const frames = (run.frames ?? []).map(index => [index, document.getElementById(`frame-${run.album}-${index}`)]);
  parts.push(frameStrip(frames.filter(([, tag]) => tag).map(([index, tag]) => ({src: `data:image/jpeg;base64,${tag.textContent}`, alt: `Frame ${index}`}))));
  const texts = {
    "Frames that this page lacks": frames.filter(([, tag]) => !tag).map(([index]) => index).join(", "),
    Sentence: run.sentence, Evidence: run.evidence, Prompt: run.prompt?.map(line => data.lines[line]).join("\n"),
    Reasoning: run.reasoning, "Raw text": run.text, Notes: run.notes?.join("\n"), Failure: run.error,
  };
  for (const [name, text] of Object.entries(texts)) {
    if (text) parts.push(element("p", {className: "note"}, name), element("pre", {}, text));
  }
  return parts;
}

function chip(question, run, label) {
  const verdict = result(question, run), credit = verdict === "partly right" ? ` (${Math.round(100 * run.credit)}%)` : "";
  const said = run.pending ? "(not run)" : run.error ? "(failed)" : run.answer ?? "";
  const why = [SOURCES[run.source], run.reason?.replace("_", " ")].filter(Boolean).join(", ");
  return element("span", {className: `chip ${verdict.split(" ")[0]}`}, `${MARKS[verdict] ?? ""}${label}: ${said}${credit}`, element("small", {}, why && ` ${why}`));
}

function card(data, question) {
  const options = (question.options ?? []).map((option, number) => `${String.fromCharCode(65 + number)}. ${option}`);
  const node = element("details", {}, element("summary", {},
    question.question,
    element("small", {}, ` ${question.situation} (${question.scene}, ${question.question_id})`),
    element("div", {}, ...options.map(option => element("span", {className: "chip"}, option))),
    element("div", {},
      element("b", {className: "chip"}, `Reference: ${question.answers.join(" / ") || "none"}`),
      ...question.runs.map((run, number) => chip(question, run, data.runs[number])))));
  const fill = () => node.append(...question.runs.flatMap((run, number) => detail(data, question, run, data.runs[number])));
  node.addEventListener("toggle", fill, {once: true});
  return node;
}

function searchable(question) {
  return question.words ??= [
    question.question, question.situation, question.scene, question.question_id, question.answers, question.options,
    ...question.runs.flatMap(run => [run.answer, run.text, run.sentence, run.evidence, run.error]),
  ].join("\n").toLowerCase();
}

// The filters of result, source and reason must all hold of one run.
function matching(data, filters) {
  const words = filters.search.toLowerCase().split(/\s+/).filter(Boolean), only = data.runs.indexOf(filters.run);
  const fits = (question, run) => (!filters.result || result(question, run) === filters.result)
    && (!filters.source || run.source === filters.source)
    && (!filters.reason || (run.reason ?? (run.source === "geometry" && "measured")) === filters.reason);
  return data.questions.filter(question => (!filters.type || question.type === filters.type)
    && (!filters.scene || question.scene === filters.scene)
    && (only < 0 ? question.runs : [question.runs[only]]).some(run => fits(question, run))
    && (!filters.disagree || new Set(question.runs.filter(run => !run.pending).map(run => run.answer)).size > 1)
    && words.every(word => searchable(question).includes(word)));
}

// The address is the one record of the filters. The controls and the list both follow it.
function browse(section, place) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const form = section.querySelector("form"), list = section.querySelector(".questions"), more = section.querySelector(".more");
  const controls = [...form.elements].filter(control => control.name !== "count");
  const keyOf = control => control.name + (place || "");
  const choices = {
    type: new Set(data.questions.map(question => question.type)), scene: new Set(data.questions.map(question => question.scene)),
    run: data.runs, source: Object.keys(SOURCES), reason: ["measured", ...Object.keys(REASONS)],
  };
  for (const [name, values] of Object.entries(choices)) {
    for (const value of values) form.elements[name].add(new Option(name === "source" ? SOURCES[value] : value, value));
  }
  let found = [];

  function extend() {
    const cards = found.slice(list.children.length, list.children.length + PAGE).map(question => card(data, question));
    list.append(...cards);
    more.hidden = list.children.length === found.length;
    return cards;
  }

  function follow() {
    const address = new URLSearchParams(location.hash.slice(1)), filters = {};
    for (const control of controls) {
      const value = address.get(keyOf(control)) ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value);
      else if (control.value !== value) control.value = value;
      if (control.selectedIndex < 0) control.value = "";
      filters[control.name] = control.type === "checkbox" ? control.checked : control.value;
    }
    found = matching(data, filters);
    form.elements.count.value = `${found.length} of ${data.questions.length}`;
    list.replaceChildren();
    extend();
  }

  form.addEventListener("input", ({target}) => {
    const address = new URLSearchParams(location.hash.slice(1));
    const value = target.type === "checkbox" ? (target.checked ? "1" : "") : target.value;
    const typing = target.type === "search" && address.has(keyOf(target));  // One step back undoes a whole search.
    if (value) address.set(keyOf(target), value); else address.delete(keyOf(target));
    history[typing ? "replaceState" : "pushState"](null, "", `#${address}`);
    follow();
  });
  form.addEventListener("submit", event => event.preventDefault());
  more.addEventListener("click", () => extend()[0].querySelector("summary").focus());
  addEventListener("hashchange", follow);
  follow();
}

document.querySelectorAll("section").forEach(browse);
