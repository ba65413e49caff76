// Fetches the page again each second, and replaces those of its [data-live] parts that have changed.

const POLL_MS = 1000;

/** The text of each part as the server last sent it, by id. @type {Map<string, string | null>} */
const sentTexts = new Map();

/** @returns {Promise<Document | null>} null if the shop has no page to give just now */
async function fetchPage() {
  try {
    const response = await fetch(location.href);
    const html = await response.text();
    return response.ok ? new DOMParser().parseFromString(html, 'text/html') : null;
  } catch {
    return null;
  }
}

/** @param {Document} page */
function replaceChangedParts(page) {
  for (const part of page.querySelectorAll('[data-live]')) {
    if (sentTexts.get(part.id) !== part.textContent) {
      sentTexts.set(part.id, part.textContent);
      document.getElementById(part.id)?.replaceWith(part);
    }
  }
}

/** @param {() => void} afterUpdate */
export async function keepUpToDate(afterUpdate) {
  for (const part of document.querySelectorAll('[data-live]')) {
    sentTexts.set(part.id, part.textContent);
  }
  while (sentTexts.size > 0) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const page = document.hidden ? null : await fetchPage();
    if (page) {
      replaceChangedParts(page);
      afterUpdate();
    }
  }
}
