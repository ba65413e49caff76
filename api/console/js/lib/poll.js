import { problemOf } from './http.js';

/**
 * Reads until the signal aborts, one read at a time, with a pause between them.
 *
 * @template T
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {number} options.everyMs
 * @param {() => Promise<T>} options.read
 * @param {(value: T) => void} options.onValue
 * @param {(problem: import('./http.js').Problem) => void} options.onProblem
 * @returns {() => void} Reads again now, and drops the read under way, which may predate a change.
 */
export function poll({ signal, everyMs, read, onValue, onProblem }) {
  let latest = 0;
  let timer = 0;

  async function run() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const mine = ++latest;
    const deliver = await read().then(
      (value) => () => onValue(value),
      (error) => () => onProblem(problemOf(error)),
    );
    if (signal.aborted || mine !== latest) return;
    timer = setTimeout(run, everyMs);
    deliver();
  }

  void run();
  return run;
}

/**
 * Reads once, for a result that should hold still on screen. Only an outage is waited out.
 *
 * @template T
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {() => Promise<T>} options.read
 * @param {(value: T) => void} options.onValue
 * @param {(problem: import('./http.js').Problem) => void} options.onProblem
 */
export function readUntilAnswered({ signal, read, onValue, onProblem }) {
  const answered = new AbortController();
  poll({
    signal: AbortSignal.any([signal, answered.signal]),
    everyMs: 2000,
    read,
    onValue(value) {
      answered.abort();
      onValue(value);
    },
    onProblem(problem) {
      if (!problem.isPassing) answered.abort();
      onProblem(problem);
    },
  });
}
