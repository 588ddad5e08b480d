import type { ComponentChildren, VNode } from 'preact';
import { type QueryState, useOperation } from '../hooks.ts';

type Children = { children?: ComponentChildren };

export function Card({ title, aside, children }: Children & { title?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function EmptyState({ title, children }: Children & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export type Tone = 'success' | 'warning' | 'error' | 'neutral';

export function Badge({ tone = 'neutral', children }: Children & { tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Stat({ label, value, children }: Children & { label: string; value: string }): VNode {
  return (
    <div class="card stat">
      <span class="muted">{label}</span>
      <strong>{value}</strong>
      {children}
    </div>
  );
}

/** Renders the loading or error state of `query`, or else `children` with its data. */
export function QueryView<Data>({ query, children }: { query: QueryState<Data>; children(data: Data): VNode }): VNode {
  if (query.error) {
    return (
      <div class="empty" role="alert">
        <strong>This could not be loaded</strong>
        <p>{query.error}</p>
        <button type="button" onClick={query.reload}>
          Try again
        </button>
      </div>
    );
  }
  return (
    <div class="loaded" aria-busy={query.isStale}>
      {query.data === undefined ? <p class="empty">Loading…</p> : children(query.data)}
    </div>
  );
}

/** The id is always shown, since display names are not unique. */
export function UserLabel({ id, name }: { id: string; name?: string }): VNode {
  return (
    <div class="two-lines">
      <bdi>{name ?? id}</bdi>
      {name && name !== id && <small>{id}</small>}
    </div>
  );
}

/** Fetches the display names of `ids`, and returns a function that renders one user. */
export function useUserRenderer(workspace: string, ids: Array<string | null | undefined> = []): (id: string) => VNode {
  const users = [...new Set(ids.filter((id) => typeof id === 'string'))].slice(0, 500);
  const { data = {} } = useOperation('identity.names', users.length > 0 ? { workspace, users } : undefined);
  return (id) => <UserLabel id={id} name={Object.hasOwn(data, id) ? data[id] : undefined} />;
}
