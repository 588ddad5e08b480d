import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { getErrorMessage, RequestError } from './api-client.ts';

/** The layout for a visitor without a valid session. */
export function SignedOutLayout({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <main class="sign-in">
      <div class="card">
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

export function SignInInstructions(): VNode {
  return (
    <>
      <p>
        Send <code>/console</code> to your bot in a direct chat (<code>/foyer console</code> on Slack). Admins and
        Owners get a link that signs them in.
      </p>
      <p class="muted">
        If you run this server, use <code>foyer console</code>.
      </p>
    </>
  );
}

/** Only a button click consumes the token, so a link preview or scanner does not invalidate it. */
export function SignIn({ onSignIn, onDismiss }: { onSignIn(): Promise<void>; onDismiss(): void }): VNode {
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<unknown>();
  function handleSignIn(): void {
    setBusy(true);
    void onSignIn()
      .catch(setFailure)
      .finally(() => setBusy(false));
  }
  const isRejected = failure instanceof RequestError && [401, 403].includes(failure.status);
  return (
    <SignedOutLayout title={isRejected ? 'That link did not work' : 'Welcome to Foyer'}>
      {failure ? (
        <p role="alert">{getErrorMessage(failure)}</p>
      ) : (
        <p>Continue only if you asked for this link yourself.</p>
      )}
      {isRejected && <SignInInstructions />}
      <button
        type="button"
        class={isRejected ? '' : 'primary'}
        disabled={busy}
        onClick={isRejected ? onDismiss : handleSignIn}
      >
        {isRejected ? 'Close' : 'Sign in'}
      </button>
    </SignedOutLayout>
  );
}
