import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ConfirmationPrompt, ConsoleContextValue } from '../context.ts';

const SUCCESS_DISPLAY_MS = 5000;

/** Shows one notification at a time. A success disappears after `SUCCESS_DISPLAY_MS`; an error stays until it is dismissed or replaced. */
export function useNotifications(): [VNode, ConsoleContextValue['notify']] {
  const [notice, setNotice] = useState<{ text: string; tone: string }>();
  useEffect(() => {
    const timer = notice?.tone === 'success' ? setTimeout(() => setNotice(undefined), SUCCESS_DISPLAY_MS) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  const view = (
    <div class="notices" role="status">
      {notice && (
        <div class={`notice ${notice.tone}`}>
          <p>{notice.text}</p>
          <button type="button" class="plain" aria-label="Dismiss" onClick={() => setNotice(undefined)}>
            ×
          </button>
        </div>
      )}
    </div>
  );
  return [view, (text, tone = 'success') => setNotice({ text, tone })];
}

type PendingConfirmation = ConfirmationPrompt & { resolve(isConfirmed: boolean): void };

export function useConfirmation(): [VNode | undefined, ConsoleContextValue['confirm']] {
  const [pending, setPending] = useState<PendingConfirmation>();
  const confirm = (prompt: ConfirmationPrompt): Promise<boolean> =>
    new Promise<boolean>((resolve) => setPending({ ...prompt, resolve })).finally(() => setPending(undefined));
  return [pending && <Confirmation {...pending} />, confirm];
}

/** The native modal traps focus, closes on Escape and restores focus. Cancel is focused first. */
function Confirmation({ title, body, action, danger, resolve }: PendingConfirmation): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => resolve(dialog.current?.returnValue === 'yes')}>
      <h2 id="question">{title}</h2>
      <p>{body}</p>
      <div class="buttons">
        <button type="button" onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        <button type="button" class={danger ? 'danger' : 'primary'} onClick={() => dialog.current?.close('yes')}>
          {action}
        </button>
      </div>
    </dialog>
  );
}
