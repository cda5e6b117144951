// Adds live updates, pins, copy buttons and a theme switch to pages that are complete without it.
// All markup comes from the server: this script fetches pages and merges them into the one on show.
// This file has what all parts share. The other scripts in this folder are served as its end, in the order of assets.go.
"use strict";

const root = document.documentElement;
const all = (selector) => document.querySelectorAll(selector);
const byId = (id) => document.getElementById(id);

// Pins are kept apart by base path, since several swarms can share an origin. The theme is one for all. A browser may refuse storage.
const stored = {
  key: (name) => `swarmvitals${name === "theme" ? "" : root.dataset.base}:${name}`,
  get(name) {
    try {
      return JSON.parse(localStorage.getItem(this.key(name)));
    } catch {
      return null;
    }
  },
  set(name, value) {
    try {
      localStorage.setItem(this.key(name), JSON.stringify(value));
    } catch {
      announce("This browser does not let the page remember that.");
    }
  },
};

function announce(text) {
  byId("announcer").textContent = text;
}
