
// Pins are peer IDs and public names.

const pins = () => stored.get("pins") ?? [];

function markPins() {
  const pinned = new Set(pins());
  for (const button of all("[data-pin]")) button.setAttribute("aria-pressed", pinned.has(button.dataset.pin));
  for (const row of all("[data-peer]")) {
    row.classList.toggle("pinned", pinned.has(row.dataset.peer) || pinned.has(row.querySelector(".name")?.textContent));
  }
}

const pinsQuery = () => String(new URLSearchParams(pins().map((pin) => ["pin", pin])));

async function showPinned() {
  const section = byId("pinned");
  if (!section) return;
  const query = pinsQuery();
  const page = query && (await fetchPage(`${root.dataset.base}/search?${query}`, { signal: AbortSignal.timeout(60_000) }));
  if (query !== pinsQuery()) return; // a later call shows them
  if (page) show(section, page.getElementById("pins"));
  section.hidden = !page;
}

function pinsChanged() {
  markPins();
  showPinned().catch(reconnectLater);
}

function togglePin(pin) {
  const others = pins().filter((other) => other !== pin);
  const added = others.length === pins().length;
  announce(added ? "Pinned to the overview." : "Unpinned.");
  stored.set("pins", added ? [...others, pin].slice(-50) : others);
  pinsChanged();
}
