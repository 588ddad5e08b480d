import type { z } from 'zod';
import type { Viewer } from '../../app/gateway/console/sessions.ts';
import type { OperationsByName } from '../../core/operations/registry.ts';

export type { Viewer };

// Inputs and results are typed by the server's operation definitions.
export type OperationName = keyof OperationsByName;
export type OperationInput<Name extends OperationName> = z.input<OperationsByName[Name]['input']>;
export type OperationResult<Name extends OperationName> = Awaited<ReturnType<OperationsByName[Name]['run']>>;

const REQUEST_TIMEOUT_MS = 60_000;

/** `status` is the HTTP status, or 0 if no response arrived. */
export class RequestError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Several deployments may share an origin, each below its own prefix. */
const getProofStorageKey = (): string => `foyer-proof ${location.pathname.replace(/[^/]*$/, '')}`;

export const hasSession = (): boolean => localStorage.getItem(getProofStorageKey()) !== null;

/** Throws `RequestError` unless the status is 2xx. `path` is relative, to work below a reverse proxy's prefix. */
export async function sendRequest(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { ...init.headers, 'x-foyer-console': localStorage.getItem(getProofStorageKey()) ?? 'none' };
  const response = await fetch(path, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...init, headers }).catch(
    () => {
      throw new RequestError(0, 'Foyer did not respond. Check your connection and try again.');
    },
  );
  if (response.ok) return response;
  // A proxy's own error page is not JSON.
  const body: { error?: { message: string } } = await response.json().catch(() => ({}));
  throw new RequestError(response.status, body.error?.message ?? `The server returned HTTP ${response.status}.`);
}

export function postJson(path: string, body: object, init: RequestInit = {}): Promise<Response> {
  const headers = { 'content-type': 'application/json', ...init.headers };
  return sendRequest(path, { ...init, method: 'POST', headers, body: JSON.stringify(body) });
}

export async function callOperation<Name extends OperationName>(
  name: Name,
  input: OperationInput<Name>,
): Promise<OperationResult<Name>> {
  return (await postJson(`api/admin/${name}`, input)).json();
}

export async function signIn(token: string): Promise<void> {
  const { proof } = await (await postJson('session', { token })).json();
  localStorage.setItem(getProofStorageKey(), proof);
}

export async function signOut(): Promise<void> {
  await postJson('session/end', {});
  localStorage.removeItem(getProofStorageKey());
}

export async function fetchViewer(): Promise<Viewer> {
  return (await sendRequest('session')).json();
}
