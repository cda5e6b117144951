
// The buttons that copy, switch the theme and diagnose a peer.

async function copy(button) {
  const label = button.querySelector("span");
  label.toggleAttribute("data-keep", true); // or a live update would take the answer away
  label.textContent = "Copying…";
  try {
    await upToDate();
    const source = byId(button.dataset.copy);
    if (navigator.clipboard) {
      await navigator.clipboard.writeText(source.textContent);
    } else {
      // Private swarms are often served over plain HTTP, where there is no clipboard API.
      getSelection().selectAllChildren(source);
      if (!document.execCommand("copy")) throw new Error("the browser refused");
    }
    label.textContent = "Copied";
  } catch {
    label.textContent = "Not copied"; // a browser allows it only shortly after the click
  }
  announce(label.textContent);
  setTimeout(() => {
    label.textContent = "Copy";
    label.removeAttribute("data-keep");
  }, 2000);
}

function showTheme() {
  const theme = stored.get("theme");
  if (theme) root.dataset.theme = theme;
  else delete root.dataset.theme;
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  stored.set("theme", root.dataset.theme === system ? null : root.dataset.theme);
}

// nameInAddress has the address name the diagnosis on show and no other, so that Back and a reload bring that one back.
function nameInAddress(values) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  shownQuery = location.search;
}

async function diagnose(form) {
  const button = form.querySelector("button");
  const result = byId("diagnosis");
  const say = (text) => {
    result.replaceChildren(Object.assign(document.createElement("p"), { className: "callout busy", textContent: text }));
    announce(text);
  };
  button.disabled = true;
  nameInAddress({ diagnosis: null, peer: null });
  result.hidden = false;
  say("Checking now. A peer that does not answer takes several seconds.");
  try {
    const page = await fetchPage(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    show(result, page.getElementById("diagnosis"));
    announce(result.querySelector(".callout").textContent);
    const link = byId("diagnosis-link");
    if (link) {
      const named = new URLSearchParams(link.search);
      nameInAddress({ diagnosis: named.get("diagnosis"), peer: link.pathname === location.pathname && named.get("peer") });
    }
  } catch {
    say("The monitor did not answer, so nothing was checked.");
  }
  button.disabled = false;
  if (document.activeElement === document.body) button.focus({ preventScroll: true });
}
