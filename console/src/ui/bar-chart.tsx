import type { VNode } from 'preact';
import { useState } from 'preact/hooks';

export interface Bar {
  label: string;
  value: number;
}

const TOP_MARGIN_PX = 10;
const PLOT_HEIGHT_PX = 170;
const LABEL_COUNT = 4;

/** The next of 2, 4, 6, 8 or 10 times a power of ten, so that its half is a round number too. */
function calculateAxisMax(maxValue: number): number {
  const step = 2 * 10 ** Math.floor(Math.log10(maxValue || 1));
  return Math.ceil((maxValue || 1) / step) * step;
}

interface Props {
  title: string;
  bars: Bar[];
  formatExact(value: number): string;
  formatShort(value: number): string;
}

/** Widths are in percent and heights in pixels, so it fits any screen without stretching its text. */
export function BarChart({ title, bars, formatExact, formatShort }: Props): VNode {
  const [hoveredIndex, setHoveredIndex] = useState<number>();
  const maxValue = Math.max(0, ...bars.map(({ value }) => value));
  const axisMax = calculateAxisMax(maxValue);
  const scaleY = (value: number): number => TOP_MARGIN_PX + PLOT_HEIGHT_PX * (1 - value / axisMax);
  const scaleX = (barOffset: number): string => `${(100 * barOffset) / bars.length}%`;
  const labelInterval = Math.ceil(bars.length / LABEL_COUNT);
  const hoveredBar = bars[hoveredIndex ?? -1];
  const highestBar = bars.find(({ value }) => value === maxValue);
  return (
    <figure class="chart">
      <svg
        role="img"
        aria-label={title}
        height={TOP_MARGIN_PX + PLOT_HEIGHT_PX + 26}
        onPointerLeave={() => setHoveredIndex(undefined)}
      >
        {[0, axisMax / 2, axisMax].map((value) => (
          <g key={value}>
            <line x1="0" x2="100%" y1={scaleY(value)} y2={scaleY(value)} />
            <text x="-8" y={scaleY(value) + 4} text-anchor="end">
              {formatShort(value)}
            </text>
          </g>
        ))}
        {bars.map(({ label, value }, index) => (
          <g key={label} onPointerEnter={() => setHoveredIndex(index)}>
            <rect class="slot" x={scaleX(index)} width={scaleX(1)} y={TOP_MARGIN_PX} height={PLOT_HEIGHT_PX} />
            <rect
              class="bar"
              x={scaleX(index + 0.15)}
              width={scaleX(0.7)}
              y={scaleY(value)}
              height={scaleY(0) - scaleY(value)}
              rx="2"
            />
            {index % labelInterval === Math.floor((labelInterval - 1) / 2) && (
              <text x={scaleX(index + 0.5)} y={TOP_MARGIN_PX + PLOT_HEIGHT_PX + 20} text-anchor="middle">
                {label}
              </text>
            )}
          </g>
        ))}
      </svg>
      <figcaption class="muted">
        {hoveredBar
          ? `${hoveredBar.label}: ${formatExact(hoveredBar.value)}`
          : `Highest: ${formatExact(maxValue)} on ${highestBar?.label}`}
      </figcaption>
    </figure>
  );
}
