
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

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  stored.set("theme", root.dataset.theme === system ? null : root.dataset.theme);
}

async function diagnose(form) {
  const button = form.querySelector("button");
  const result = byId("diagnosis");
  const say = (text) => {
    result.replaceChildren(Object.assign(document.createElement("p"), { className: "callout busy", textContent: text }));
    announce(text);
  };
  button.disabled = true;
  result.hidden = false;
  say("Checking now. A peer that does not answer takes several seconds.");
  try {
    const page = await fetchPage(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    show(result, page.getElementById("diagnosis"));
    announce(result.querySelector(".callout").textContent);
    // The address names the diagnosis, so that Back and a reload bring it back.
    const link = byId("diagnosis-link");
    if (link) {
      const query = new URLSearchParams(link.pathname === location.pathname ? link.search : location.search);
      query.set("diagnosis", new URLSearchParams(link.search).get("diagnosis"));
      history.replaceState(null, "", `${location.pathname}?${query}`);
      shownQuery = location.search;
    }
  } catch {
    say("The monitor did not answer, so nothing was checked.");
  }
  button.disabled = false;
  if (document.activeElement === document.body) button.focus({ preventScroll: true });
}
