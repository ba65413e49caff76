// A sale's running totals over time.

/** @import { Totals } from '../lib/sales.js' */
import { h } from '../lib/dom.js';
import { count, localTime, utcTime } from '../lib/format.js';

const leastSeconds = 30;
const height = 270;

const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 3 });
const day = 86_400;

/** @param {number} seconds The span that the axis shows. */
function timeFormat(seconds) {
  if (seconds > 4 * day) return new Intl.DateTimeFormat(undefined, { day: 'numeric', month: 'short' });
  if (seconds > day / 2) return new Intl.DateTimeFormat(undefined, { weekday: 'short', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
  return new Intl.DateTimeFormat(undefined, { timeStyle: seconds > 900 ? 'short' : 'medium', hourCycle: 'h23' });
}

/** @type {(plot: uPlot, splits: number[]) => string[]} */
function timeLabels(plot, splits) {
  const format = timeFormat((plot.scales.x?.max ?? 0) - (plot.scales.x?.min ?? 0));
  return splits.map((split) => format.format(split * 1000));
}

/** @param {string} name A colour of the style sheet, read at each draw since the scheme may change. */
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

/** @type {uPlot.Range.Function} */
const fromZero = (_plot, _min, max) => [0, Math.max((max ?? 0) * 1.08, 5)];

/** @type {(label: string, stroke: string) => uPlot.Series} */
const line = (label, stroke) => ({ label, stroke: colour(stroke), width: 2, points: { show: false }, value: (_plot, total) => (total === null ? '' : count(total)) });

/** @type {(width: number) => uPlot.Options} */
function options(width) {
  const axis = { stroke: colour('--muted'), font: `12px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  return {
    width,
    height,
    padding: [10, 28, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { x: { range: (_plot, min, max) => [min, Math.max(max, min + leastSeconds)] }, y: { range: fromZero } },
    axes: [
      { ...axis, size: 34, gap: 12, space: 80, grid: { show: false }, values: timeLabels },
      { ...axis, size: 44, grid: { stroke: colour('--line'), width: 1 }, values: (_plot, splits) => splits.map((split) => compact.format(split)) },
    ],
    series: [
      { label: 'Time', value: (_plot, at) => (at ? `${localTime(new Date(at * 1000))} (${utcTime(new Date(at * 1000))})` : '') },
      { ...line('Ordered', '--accent'), fill: colour('--accent-wash') },
      line('Paid', '--paid'),
      line('Redeemed', '--good'),
    ],
  };
}

/** @param {AbortSignal} signal */
export function saleChart(signal) {
  const element = h('div', { class: 'chart', role: 'img' });
  const plot = new uPlot(options(300), [[], [], [], []], element);

  // Drawing changes the element's height, which an observer must not do within its own frame.
  const resizing = new ResizeObserver(() => requestAnimationFrame(() => signal.aborted || plot.setSize({ width: element.clientWidth, height })));
  resizing.observe(element);
  signal.addEventListener('abort', () => {
    resizing.disconnect();
    plot.destroy();
  });

  /** @param {Totals[]} points */
  function show(points) {
    const last = points.at(-1);
    element.hidden = !last;
    if (!last) return;
    element.ariaLabel = `Totals over time, up to ${count(last.ordered)} ordered, ${count(last.paid)} paid and ${count(last.redeemed)} redeemed`;
    plot.setData([points.map((p) => p.at), points.map((p) => p.ordered), points.map((p) => p.paid), points.map((p) => p.redeemed)]);
  }

  show([]);
  return { element, show };
}
