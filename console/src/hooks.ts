import { useEffect, useRef, useState } from 'preact/hooks';
import type { OperationInput, OperationName, OperationResult } from './api-client.ts';
import { callOperation, getErrorMessage } from './api-client.ts';
import { useConsole } from './context.ts';

export const REFRESH_INTERVAL_MS = 5000;
const DEBOUNCE_MS = 300;

export interface QueryState<Data> {
  /** The previous result is kept while the next request is pending, to avoid layout shifts. */
  data?: Data;
  error?: string;
  /** Whether `data` belongs to an earlier input. */
  isStale: boolean;
  reload(): void;
}

/** Calls `callback` every `intervalMs` while the tab is visible, and when it becomes visible again. */
export function usePolling(callback: () => void, intervalMs: number | undefined): void {
  useEffect(() => {
    if (!intervalMs) return undefined;
    const runIfVisible = (): void => void (document.hidden || callback());
    const timer = setInterval(runIfVisible, intervalMs);
    document.addEventListener('visibilitychange', runIfVisible);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', runIfVisible);
    };
  }, [callback, intervalMs]);
}

/** Fetches a read-only operation whenever `input` changes. Sends nothing while `input` is undefined. */
export function useOperation<Name extends OperationName>(
  name: Name,
  input: OperationInput<Name> | undefined,
  intervalMs?: number,
): QueryState<OperationResult<Name>> {
  const { refreshViewer } = useConsole();
  const inputKey = JSON.stringify(input);
  const [response, setResponse] = useState<{ inputKey?: string; data?: OperationResult<Name>; error?: string }>({});
  const [reloadCount, setReloadCount] = useState(0);
  const [reload] = useState(() => () => setReloadCount((previous) => previous + 1));
  useEffect(() => {
    if (inputKey === undefined) return undefined;
    let isCurrent = true;
    callOperation(name, JSON.parse(inputKey)).then(
      (data) => isCurrent && setResponse({ inputKey, data }),
      (error: unknown) => {
        if (isCurrent) setResponse({ inputKey, error: getErrorMessage(error) });
        refreshViewer();
      },
    );
    return () => {
      isCurrent = false;
    };
  }, [name, inputKey, reloadCount, refreshViewer]);
  usePolling(reload, intervalMs);
  return { data: response.data, error: response.error, isStale: response.inputKey !== inputKey, reload };
}

export interface Action {
  busy: boolean;
  /** Shows the result or error of `task` as a notification. Ignored while another task runs. */
  run(task: () => Promise<string | undefined>): void;
}

/** `onSettled` also runs after a failure, which often means that the page is out of date. */
export function useAction(onSettled?: () => void): Action {
  const { notify, refreshViewer } = useConsole();
  const [busy, setBusy] = useState(false);
  // `busy` changes only at the next render, which a second event can precede.
  const isRunning = useRef(false);
  function runTask(task: () => Promise<string | undefined>): void {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    void task()
      .then((successMessage) => successMessage && notify(successMessage))
      .catch((error: unknown) => notify(getErrorMessage(error), 'error'))
      .finally(() => {
        isRunning.current = false;
        setBusy(false);
        refreshViewer();
        onSettled?.();
      });
  }
  return { busy, run: runTask };
}

/** `text`, trimmed, once it has not changed for `DEBOUNCE_MS`. */
export function useDebouncedText(text: string): string {
  const [debouncedText, setDebouncedText] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setDebouncedText(text), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return debouncedText.trim();
}

/** A page number that resets to 1 when `filter` changes. */
export function usePageNumber(filter: object): [number, (page: number) => void] {
  const filterKey = JSON.stringify(filter);
  const [selection, setSelection] = useState({ filterKey, page: 1 });
  return [selection.filterKey === filterKey ? selection.page : 1, (page) => setSelection({ filterKey, page })];
}

export function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const syncHash = (): void => setHash(location.hash);
    syncHash();
    addEventListener('hashchange', syncHash);
    return () => removeEventListener('hashchange', syncHash);
  }, []);
  return hash;
}

/** Asks for confirmation before navigation while `hasUnsavedChanges` is true. */
export function useLeaveWarning(hasUnsavedChanges: boolean): void {
  const { confirm } = useConsole();
  useEffect(() => {
    if (!hasUnsavedChanges) return undefined;
    const controller = new AbortController();
    const { signal } = controller;
    const prompt = { title: 'Leave without saving?', body: 'Your changes will be lost.', action: 'Leave' };
    function interceptLinkClick(event: MouseEvent): void {
      const link = (event.target as Element).closest('a');
      if (!link || link.href === location.href) return;
      event.preventDefault();
      void confirm({ ...prompt, danger: true }).then((isConfirmed) => isConfirmed && location.assign(link.href));
    }
    addEventListener('click', interceptLinkClick, { signal });
    addEventListener('beforeunload', (event) => event.preventDefault(), { signal });
    return () => controller.abort();
  }, [hasUnsavedChanges, confirm]);
}
