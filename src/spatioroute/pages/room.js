// A room from above. The drawing's units are the map's metres, with y flipped.
const LABEL_PIXELS = 12;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const flipped = points => points.map(([x, y]) => `${x},${-y}`).join(" ");
const middle = ({outline}) => [0, 1].map(axis => (outline[0][axis] + outline[2][axis]) / 2);
const side = ({outline}, corner) => Math.hypot(...[0, 1].map(axis => outline[corner][axis] - outline[0][axis]));
const area = object => side(object, 1) * side(object, 3);

// `objects` are {label, outline}, and `meant` are some of them. `plan` is {src, left, top, width, height}.
function drawRoom(svg, {objects, meant = [], plan, pose, route}) {
  const known = plan?.known ?? (pose ? [pose] : []);
  const points = [...objects.flatMap(object => object.outline), ...known, ...(route ?? [])];
  const [[left, right], [bottom, top]] = [0, 1].map(axis => {
    const values = points.length ? points.map(point => point[axis]) : [0];
    return [Math.min(...values) - 0.6, Math.max(...values) + 0.6];
  });
  svg.setAttribute("viewBox", `${left} ${-top} ${right - left} ${top - bottom}`);
  const pixel = 1 / (svg.getScreenCTM()?.a || 60);
  const largestFirst = objects.toSorted((a, b) => area(b) - area(a));  // So that a small one can be clicked.
  svg.replaceChildren(
    plan ? shape("image", {href: plan.src, x: plan.left, y: -plan.top, width: plan.width, height: plan.height}) : "",
    ...largestFirst.map(object => Object.assign(
      shape("polygon", {points: flipped(object.outline), class: meant.includes(object) ? "meant" : ""}, shape("title", {}, object.label)),
      {object})),
    route ? shape("polyline", {class: "route", points: flipped(route)}) : "",
    ...(pose && !route ? meant.map(object => shape("polyline", {class: "sight", points: flipped([pose, middle(object)])})) : []),
    pose ? asker(pose, pixel) : "",
    ...labels(new Set([...meant, ...largestFirst]), meant, pixel),
  );
}

function asker([x, y, heading], pixel) {
  return shape("g", {transform: `translate(${x} ${-y}) rotate(${-heading}) scale(${pixel})`},
    shape("path", {class: "cone", d: "M0 0 L52 -30 A60 60 0 0 1 52 30 Z"}),
    shape("path", {class: "asker", d: "M18 0 L6 -8 A10 10 0 1 0 6 8 Z"}));
}

// Each takes a free place on or just beside its object. With none, it is left out: its outline still has a title.
function labels(objects, meant, pixel) {
  const taken = [], height = (LABEL_PIXELS + 2) * pixel;
  return [...objects].flatMap(object => {
    const [x, centre] = middle(object), width = (object.label.length * 0.6 * LABEL_PIXELS + 4) * pixel;
    const isFree = y => taken.every(other => Math.abs(other.x - x) > (other.width + width) / 2 || Math.abs(other.y - y) >= height);
    const y = [centre, centre + height, centre - height].find(isFree);
    if (y === undefined) return [];
    taken.push({x, y, width});
    const transform = `translate(${x} ${-y}) scale(${pixel})`;
    return shape("text", {transform, "font-size": LABEL_PIXELS, class: meant.includes(object) ? "meant" : ""}, object.label);
  });
}
