const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** Formats `byteCount` in binary units, such as `1.5 MiB`. */
export function formatBytes(byteCount: number): string {
  const exponent = Math.max(
    0,
    UNITS.findLastIndex((_unit, index) => byteCount >= 1024 ** index),
  );
  return `${Number((byteCount / 1024 ** exponent).toFixed(1))} ${UNITS[exponent]}`;
}
