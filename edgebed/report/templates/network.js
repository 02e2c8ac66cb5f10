// The map through time. It takes the place of the still picture, from the data that report/network.py gives.
const SIDE = 400;
const TRIANGLE = "M0-5.5 5.5 4H-5.5Z";
const STAR = "M0-8 2-2.7 7.6-2.5 3.2 1 4.7 6.5 0 3.4-4.7 6.5-3.2 1-7.6-2.5-2-2.7Z";
const CROSS = "M-6-6 6 6M-6 6 6-6";
const CONTROLS = `
  <svg class="map" viewBox="0 0 ${SIDE} ${SIDE}" role="img" aria-label="Map of the UEs and nodes"></svg>
  <p class="key">
    <span style="--mark: var(--hue)"><b>●</b> UE</span> <span style="--mark: var(--hue)"><b>○</b> silent</span>
    <span style="--mark: #ee7733"><b>▲</b> node</span> <span><b>★</b> macro station</span>
    <span style="--mark: var(--alarm)"><b>✕</b> missing</span> <span style="--mark: var(--alarm)"><b>◯</b> fault</span>
  </p>
  <label>Time <input type="range" min="0" max="0" value="0"><output></output></label>
  <p class="readout" aria-live="polite"></p>`;

const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });

function shape(parent, name, attributes, text = "") {
  const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

class NetworkMap {
  constructor(box) {
    box.innerHTML = CONTROLS;
    this.box = box;
    this.svg = box.querySelector("svg");
    this.slider = box.querySelector("input");
    this.slider.addEventListener("input", () => this.draw());
    this.role = null;
  }

  // A slider that is at the end stays there as the run goes on.
  load() {
    const following = this.slider.value === this.slider.max;
    this.network = JSON.parse(this.box.dataset.network);
    this.box.style.setProperty("--hue", this.network.hue);
    this.slider.max = this.network.snapshots.length - 1;
    this.slider.disabled = this.network.snapshots.length === 1;
    if (following) this.slider.value = this.slider.max;
    this.draw();
  }

  get snapshot() {
    return this.network.snapshots[this.slider.value];
  }

  point([east_m, north_m]) {
    const { low_m, side_m } = this.network;
    return [((east_m - low_m[0]) / side_m) * SIDE, (1 - (north_m - low_m[1]) / side_m) * SIDE];
  }

  draw() {
    const { ue_m, links, label_m, from_slot, to_slot } = this.snapshot;
    const { node_m } = this.network;
    const size = label_m.length ? 1 : 0.5;
    this.svg.replaceChildren();
    this.drawScale();
    this.snapshot.trails_m.forEach((trail_m, ue) => {
      const points = trail_m.map((place_m) => this.point(place_m)).join(" ");
      shape(this.svg, "polyline", { class: "trail", points, "data-role": `ue-${ue}` });
    });
    for (const [ue, node] of links) {
      const [[x1, y1], [x2, y2]] = [this.point(ue_m[ue]), this.point(node_m[node])];
      const ends = `ue-${ue} node-${node}`;
      shape(this.svg, "line", { class: "link", x1, y1, x2, y2, "stroke-width": 1.2 * size, "data-ends": ends });
    }
    node_m.forEach((place_m, node) => {
      const macro = node === node_m.length - 1;
      const mark = this.drawRole("node", node, place_m, label_m[ue_m.length + node], size);
      mark.classList.toggle("macro", macro);
      shape(mark.firstChild, "path", { d: macro ? STAR : TRIANGLE });
    });
    const sending = new Set(links.map(([ue]) => ue));
    ue_m.forEach((place_m, ue) => {
      const mark = this.drawRole("ue", ue, place_m, label_m[ue], size);
      mark.classList.toggle("idle", !sending.has(ue));
      shape(mark.firstChild, "circle", { class: "marker", r: 4.2 });
    });
    for (const { role, gone } of this.snapshot.faults) {
      const marker = this.svg.querySelector(`g[data-role="${role}"]`).firstChild;
      if (gone) shape(marker, "path", { class: "fault gone", d: CROSS });
      else shape(marker, "circle", { class: "fault", r: 8 });
    }
    const slots = `slots ${from_slot.toLocaleString("en")} to ${(to_slot - 1).toLocaleString("en")}`;
    this.box.querySelector("output").textContent = slots;
    this.light(this.role);
  }

  drawRole(kind, index, place_m, label_m, size) {
    const mark = shape(this.svg, "g", { class: kind, "data-role": `${kind}-${index}` });
    const marker = shape(mark, "g", { transform: `translate(${this.point(place_m)}) scale(${size})` });
    shape(marker, "circle", { class: "reach", r: 9 });
    if (label_m) {
      const [x, y] = this.point(label_m);
      shape(mark, "text", { x, y }, index);
    }
    return mark;
  }

  drawScale() {
    const { side_m } = this.network;
    const length_m = 10 ** Math.floor(Math.log10(side_m / 3));
    const end = 8 + (length_m / side_m) * SIDE;
    const scale = shape(this.svg, "g", { class: "scale" });
    shape(scale, "path", { d: `M8 ${SIDE - 11}v3H${end}v-3`, fill: "none" });
    shape(scale, "text", { x: end + 4, y: SIDE - 10, style: "text-anchor: start" }, `${figure(length_m)} m`);
  }

  // Pick out a UE or node with its links, here and in the table. With null, nothing is picked out.
  light(role) {
    this.role = role;
    const lit = new Set([role]);
    for (const link of this.svg.querySelectorAll(".link")) {
      const ends = link.dataset.ends.split(" ");
      if (link.classList.toggle("lit", ends.includes(role))) ends.forEach((end) => lit.add(end));
    }
    for (const each of document.querySelectorAll("[data-role]")) each.classList.toggle("lit", lit.has(each.dataset.role));
    this.svg.classList.toggle("focused", role !== null);
    lit.delete(role);
    const hint = "Point at a UE or node to see what it did in these slots.";
    this.box.querySelector(".readout").textContent = role ? this.describe(role, [...lit]) : hint;
  }

  name(role) {
    if (role === `node-${this.network.node_m.length - 1}`) return "macro station";
    return role.replace("ue-", "UE ").replace("node-", "node ");
  }

  describe(role, partners) {
    const [kind, index] = role.split("-");
    const { utility, load_bps, faults } = this.snapshot;
    const names = partners.map((each) => this.name(each)).join(", ");
    const facts = [];
    if (kind === "ue") {
      facts.push(names ? `sent to ${names}` : "silent");
      if (utility && utility[index] !== null) facts.push(`utility ${figure(utility[index])} a slot`);
    } else {
      facts.push(`received ${figure(load_bps[index] / 1e6)} Mbit/s`);
      if (names) facts.push(`mostly from ${names}`);
    }
    for (const fault of faults.filter((each) => each.role === role)) facts.push(`fault: ${fault.cause}`);
    return `${this.name(role)}: ${facts.join("; ")}`;
  }
}

let map = null;

function showNetwork() {
  const box = document.querySelector(".network");
  if (box !== map?.box) map = box && new NetworkMap(box);
  map?.load();
}

document.addEventListener("pointerover", (event) => {
  const role = event.target.closest("[data-role]")?.dataset.role ?? null;
  if (map && role !== map.role) map.light(role);
});
showNetwork();
