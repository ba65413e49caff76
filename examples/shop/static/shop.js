// The forms work without scripts. These only keep a page up to date.
import { drawCountdowns, startCountdowns } from './countdown.js';
import { keepUpToDate } from './live.js';

// The style sheet lets a busy form's button say "one moment", while the shop retries for the buyer.
document.addEventListener('submit', (event) => {
  if (event.target instanceof HTMLFormElement) {
    event.target.setAttribute('aria-busy', 'true');
  }
});

// The Back button may bring back a page as it was left, with an idempotency key that has been used.
window.addEventListener('pageshow', (event) => {
  if (event.persisted) {
    location.reload();
  }
});

keepUpToDate(drawCountdowns);
startCountdowns();
