// Stock and orders a second over time.

import { h } from '../lib/dom.js';
import { count, localTime, rate, utcTime } from '../lib/format.js';

const keptSeconds = 600;
const leastSeconds = 30;
const height = 270;

const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

/** @param {string} name A colour of the style sheet, read at each draw since the scheme may change. */
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

/** @type {uPlot.Range.Function} */
const fromZero = (_plot, _min, max) => [0, Math.max((max ?? 0) * 1.08, 5)];

/** @type {(width: number) => uPlot.Options} */
function options(width) {
  const grid = { stroke: colour('--line'), width: 1 };
  const axis = { stroke: colour('--muted'), font: `12px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  /** @type {uPlot.Axis} */
  const valueAxis = { ...axis, size: 40, values: (_plot, splits) => splits.map((split) => compact.format(split)) };
  return {
    width,
    height,
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { range: (_plot, min, max) => [min, Math.max(max, min + leastSeconds)] },
      stock: { range: fromZero },
      rate: { range: fromZero },
    },
    axes: [
      { ...axis, size: 34, gap: 12, space: 80, grid: { show: false }, values: (_plot, splits) => splits.map((split) => clock.format(split * 1000)) },
      { ...valueAxis, scale: 'stock', stroke: colour('--accent'), grid },
      { ...valueAxis, scale: 'rate', stroke: colour('--rate'), side: 1, grid: { show: false } },
    ],
    series: [
      { label: 'Time', value: (_plot, at) => (at ? `${localTime(new Date(at * 1000))} (${utcTime(new Date(at * 1000))})` : '') },
      { label: 'Stock left', scale: 'stock', stroke: colour('--accent'), fill: colour('--accent-wash'), width: 2, points: { show: false }, value: (_plot, units) => (units === null ? '' : count(units)) },
      { label: 'Orders a second', scale: 'rate', stroke: colour('--rate'), width: 2, points: { show: false }, value: (_plot, orders) => (orders === null ? '' : rate(orders)) },
    ],
  };
}

/** @param {AbortSignal} signal */
export function saleChart(signal) {
  const element = h('div', { class: 'chart', role: 'img', 'aria-label': 'Stock left and orders a second over time. The latest values are above.' });
  /** @type {{at: number, remaining: number | null, perSecond: number | null}[]} */
  let samples = [];
  const plot = new uPlot(options(300), [[], [], []], element);

  // Drawing changes the element's height, which an observer must not do within its own frame.
  const resizing = new ResizeObserver(() => requestAnimationFrame(() => signal.aborted || plot.setSize({ width: element.clientWidth, height })));
  resizing.observe(element);
  signal.addEventListener('abort', () => {
    resizing.disconnect();
    plot.destroy();
  });

  return {
    element,
    /** @type {(remaining: number | null, perSecond: number | null) => void} Null leaves a gap. */
    add(remaining, perSecond) {
      const at = Date.now() / 1000;
      samples = [...samples.filter((sample) => sample.at > at - keptSeconds && sample.at < at), { at, remaining, perSecond }];
      plot.setData([samples.map((s) => s.at), samples.map((s) => s.remaining), samples.map((s) => s.perSecond)]);
    },
  };
}
