// Keep the page up to date in place, so that selected text, open details and the map's slider stay as they are.
const REFRESH_MS = 1500;
const PATIENCE_MS = 20000;
let answered = new Date();

function selected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const alike = shown.nodeName === fresh.nodeName && shown.id === fresh.id;
  if (!alike || shown.nodeType !== Node.ELEMENT_NODE || shown.nodeName === "svg") {
    // The status is never held back, not even by a selection.
    if (!selected(shown) || shown.parentElement.matches(".verdict h2")) shown.replaceWith(fresh);
    return;
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  if (shown.matches(".network")) return;
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((child, index) => (before[index] ? update(before[index], child) : shown.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

async function refresh() {
  const lost = document.getElementById("lost");
  const response = await fetch("/", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  const text = response?.ok ? await response.text().catch(() => null) : null;
  lost.hidden = text !== null;
  if (text === null) {
    lost.textContent = `No answer from edgebed watch. This is the run as it was at ${answered.toLocaleTimeString()}.`;
    forgetStatus();
    return;
  }
  answered = new Date();
  const page = new DOMParser().parseFromString(text, "text/html");
  document.title = page.title;
  update(document.querySelector("main"), page.querySelector("main"));
  if (!getSelection().anchorNode?.parentElement?.closest(".network")) showNetwork();
}

// With no server, nobody knows whether the run goes on or who is alive.
function forgetStatus() {
  const title = document.querySelector(".verdict h2");
  if (title.textContent !== "Still running") return;
  title.textContent = "Status unknown";
  document.querySelector("#roles .line").textContent = "It is not known who is alive.";
  for (const chip of document.querySelectorAll("#roles .good")) chip.className = "chip plain";
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}
setTimeout(keepRefreshing, REFRESH_MS);
