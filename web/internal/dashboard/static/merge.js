
// Fetches pages, and merges them into the one on show.

// keyOf tells a node from its siblings. Those without a key are matched by their place.
function keyOf(node) {
  if (node.nodeName === "OPTION") return `option ${node.value}`;
  if (node.matches?.("input[name], select[name]")) return `field ${node.name}`;
  return node.getAttribute?.("id") ?? node.dataset?.peer ?? node.dataset?.key;
}

// merge makes a node look like another and keeps the nodes that both have, with their focus, scroll and typed text.
function merge(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  if (node.hasAttribute("data-keep") || node.isEqualNode(wanted)) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  mergeChildren(node, wanted);
}

function mergeChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => keyOf(node) ?? node.nodeName);
  const children = [...wanted.childNodes].map((child) => {
    const match = spare.get(keyOf(child) ?? child.nodeName)?.pop();
    if (match?.nodeName !== child.nodeName) {
      match?.remove();
      return child;
    }
    merge(match, child);
    return match;
  });
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function show(parent, wanted) {
  const focused = document.activeElement;
  mergeChildren(parent, wanted);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  showAges();
  markPins();
}

// showMain keeps the field that is being used where it is on the screen, however much shorter the page gets.
function showMain(wanted) {
  const main = byId("main");
  const field = main.querySelector("input:focus, select:focus");
  const before = field?.getBoundingClientRect().top;
  const filled = Math.min(innerHeight - main.getBoundingClientRect().top, main.offsetHeight);
  main.style.minHeight = field ? `${Math.ceil(filled)}px` : "";
  main.className = wanted.className;
  show(main, wanted);
  if (field?.isConnected && before > 0 && before < innerHeight) scrollBy(0, field.getBoundingClientRect().top - before);
}

// clockOffset is how far the monitor's clock is ahead of the visitor's, in milliseconds.
let clockOffset = 0;

async function fetchPage(url, options) {
  const reply = await fetch(url, { cache: "no-cache", ...options });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!page.getElementById("main")) throw new Error(`${url} answered ${reply.status}`);
  const offset = Date.parse(reply.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(offset) > 5000 ? offset : 0;
  return page;
}
