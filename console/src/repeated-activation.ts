/** The default double-click interval of operating systems. */
const REPEAT_INTERVAL_MS = 500;
const POINTER_TOLERANCE_PX = 10;
const ACTIVATION_KEYS = ['Enter', ' '];

/** A click event that a key produced has `detail` 0. */
function isSameGesture(previous: MouseEvent, next: MouseEvent): boolean {
  if (next.detail > 1) return true;
  if (next.timeStamp - previous.timeStamp > REPEAT_INTERVAL_MS) return false;
  if (previous.detail === 0 || next.detail === 0) return previous.detail === next.detail;
  return Math.hypot(next.clientX - previous.clientX, next.clientY - previous.clientY) <= POINTER_TOLERANCE_PX;
}

/**
 * Drops the second half of a double click, double tap or double Enter on a button, and the repeats of a held key.
 * It listens on the window, because the first activation may replace the button with another control, and its
 * request may finish before the second arrives. Buttons in a `nav` change no data, and may be pressed rapidly.
 */
export function suppressRepeatedActivations(): void {
  let previous: MouseEvent | undefined;
  let isKeyHeld = false;
  const options = { capture: true };

  function trackKey(event: KeyboardEvent): void {
    isKeyHeld = event.repeat;
    if (!ACTIVATION_KEYS.includes(event.key)) resetGesture();
  }

  function resetGesture(): void {
    previous = undefined;
  }

  function filterClick(event: MouseEvent): void {
    if (!event.isTrusted) return;
    if (previous && ((isKeyHeld && event.detail === 0) || isSameGesture(previous, event))) {
      event.preventDefault();
      event.stopPropagation();
      return;
    }
    const button = (event.target as Element).closest('button');
    previous = button && !button.closest('nav') ? event : undefined;
  }

  addEventListener('keydown', trackKey, options);
  addEventListener('input', resetGesture, options);
  addEventListener('click', filterClick, options);
}
