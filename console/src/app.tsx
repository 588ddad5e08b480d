import type { VNode } from 'preact';
import { useCallback, useEffect, useRef, useState } from 'preact/hooks';
import { fetchViewer, getErrorMessage, hasSession, RequestError, signIn, signOut, type Viewer } from './api-client.ts';
import { REFRESH_INTERVAL_MS, useHash, usePolling } from './hooks.ts';
import { Layout } from './layout.tsx';
import { SignedOutLayout, SignIn, SignInInstructions } from './sign-in.tsx';

type SessionState =
  | { kind: 'unknown' }
  | { kind: 'signedIn'; viewer: Viewer }
  | { kind: 'signedOut' | 'forbidden' | 'unreachable'; title: string; message?: string };

const SIGNED_OUT: SessionState = { kind: 'signedOut', title: 'Sign in to Foyer' };

function getStateAfterError(error: unknown, previousState: SessionState): SessionState {
  const status = error instanceof RequestError ? error.status : 0;
  if (status === 401) return { kind: 'signedOut', title: 'Your session has ended' };
  if (status === 403) return { kind: 'forbidden', title: 'You no longer have access', message: getErrorMessage(error) };
  // A restart of the server must not discard unsaved form input.
  return previousState.kind === 'signedIn'
    ? previousState
    : { kind: 'unreachable', title: 'No connection', message: getErrorMessage(error) };
}

/** Renders the console while a user with a sufficient role is signed in, and the sign-in page otherwise. */
export function App(): VNode | null {
  const hash = useHash();
  const [token, setToken] = useState<string>();
  const [session, setSession] = useState<SessionState>({ kind: 'unknown' });
  const latestRequestId = useRef(0);

  const refreshViewer = useCallback((): void => {
    const requestId = ++latestRequestId.current;
    if (!hasSession()) {
      setSession(SIGNED_OUT);
      return;
    }
    fetchViewer().then(
      (viewer) => requestId === latestRequestId.current && setSession({ kind: 'signedIn', viewer }),
      (error: unknown) =>
        requestId === latestRequestId.current &&
        setSession((previousState) => getStateAfterError(error, previousState)),
    );
  }, []);
  useEffect(refreshViewer, [refreshViewer]);
  usePolling(refreshViewer, session.kind === 'signedOut' ? undefined : REFRESH_INTERVAL_MS);

  const linkToken = /^#sign-in=(\w+)/.exec(hash)?.[1];
  useEffect(() => {
    if (!linkToken) return;
    setToken(linkToken);
    // Removes the token from the address bar and the browser history.
    location.replace('#/');
  }, [linkToken]);

  async function signInWithToken(signInToken: string): Promise<void> {
    await signIn(signInToken);
    setSession({ kind: 'unknown' });
    setToken(undefined);
    refreshViewer();
  }
  const signOutAndRefresh = (): Promise<void> => signOut().finally(refreshViewer);

  if (token)
    return <SignIn key={token} onSignIn={() => signInWithToken(token)} onDismiss={() => setToken(undefined)} />;
  if (session.kind === 'unknown') return null;
  if (session.kind === 'signedIn') {
    const { viewer } = session;
    const viewerKey = `${viewer.user_id} ${viewer.workspace?.workspace_id}`;
    return (
      <Layout key={viewerKey} viewer={viewer} hash={hash} refreshViewer={refreshViewer} signOut={signOutAndRefresh} />
    );
  }
  return (
    <SignedOutLayout title={session.title}>
      {session.message ? <p role="alert">{session.message}</p> : <SignInInstructions />}
      {session.kind === 'forbidden' && (
        <button type="button" onClick={() => signOutAndRefresh().catch(() => {})}>
          Sign out
        </button>
      )}
    </SignedOutLayout>
  );
}
