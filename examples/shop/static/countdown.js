// Counts down by voucherd's clock, since a buyer's may be minutes off.

const TICK_MS = 200;
const RETRY_MS = 2000;

/** How far voucherd's clock is ahead of this device's, once that is known. @type {number | undefined} */
let aheadMs;

/** Asks for the time once, and again only while that fails. */
async function learnServerTime() {
  try {
    const askedAt = Date.now();
    const response = await fetch('/time');
    const answeredAt = Date.now();
    /** @type {{server_time: string}} */
    const reply = await response.json();
    aheadMs = Date.parse(reply.server_time) - (askedAt + answeredAt) / 2;
    drawCountdowns();
  } catch {
    setTimeout(learnServerTime, RETRY_MS);
  }
}

/**
 * @param {number} ms
 * @returns {string} such as 0:07 or 26:00:07
 */
function formatTimeLeft(ms) {
  const total = Math.max(0, Math.ceil(ms / 1000));
  const hours = Math.floor(total / 3600);
  const minutes = String(Math.floor(total / 60) % 60);
  const seconds = String(total % 60).padStart(2, '0');
  return hours > 0 ? `${hours}:${minutes.padStart(2, '0')}:${seconds}` : `${minutes}:${seconds}`;
}

export function drawCountdowns() {
  if (aheadMs === undefined) {
    return;
  }
  const serverNow = Date.now() + aheadMs;
  for (const countdown of document.querySelectorAll('time')) {
    countdown.textContent = formatTimeLeft(Date.parse(countdown.dateTime) - serverNow);
    countdown.classList.add('running');
  }
}

export function startCountdowns() {
  learnServerTime();
  setInterval(drawCountdowns, TICK_MS);
}
