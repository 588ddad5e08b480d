import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Viewer } from './api-client.ts';
import { ConsoleContext, isOperator, useConsole } from './context.ts';
import { buildPageHref, ROLE_NAMES } from './format.ts';
import { useAction, useOperation } from './hooks.ts';
import { Deployment } from './pages/deployment.tsx';
import { PAGES, type Page } from './pages.ts';
import { EmptyState } from './ui/components.tsx';
import { Icon } from './ui/icon.tsx';
import { useConfirmation, useNotifications } from './ui/overlays.tsx';

interface Props {
  viewer: Viewer;
  hash: string;
  refreshViewer(): void;
  signOut(): Promise<void>;
}

const ALL_WORKSPACES = {
  href: '#/',
  title: 'All workspaces',
  description: 'Every workspace and account of this deployment.',
};

export function Layout({ viewer, hash, refreshViewer, signOut }: Props): VNode {
  const [notifications, notify] = useNotifications();
  const [dialog, confirm] = useConfirmation();
  const [initialRole] = useState(viewer.role);
  const [, urlWorkspace, path] = hash.split('/');
  const workspace = viewer.workspace?.workspace_id ?? urlWorkspace;
  const page = workspace ? (PAGES.find((item) => item.path === path) ?? PAGES[0]) : undefined;
  const { title, description } = page ?? ALL_WORKSPACES;
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = [title, workspace, 'Foyer'].filter(Boolean).join(' · ');
    // Mimics a page load: screen readers announce the heading, and the tab order starts there.
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [title, workspace]);

  function renderContent(): VNode {
    if (!page || !workspace) return <Deployment />;
    if (viewer.permissions.includes(page.permission)) return <page.View key={workspace} workspace={workspace} />;
    return <EmptyState title="This page is for Owners">Ask an Owner of this workspace to make the change.</EmptyState>;
  }

  return (
    <ConsoleContext.Provider value={{ viewer, refreshViewer, notify, confirm }}>
      <div class="layout">
        <Sidebar workspace={workspace} page={page} signOut={signOut} />
        <main>
          {viewer.role && viewer.role !== initialRole && (
            <p class="banner" role="alert">
              Your role is now {ROLE_NAMES[viewer.role]}. The console shows what that role allows.
            </p>
          )}
          <header>
            <h1 ref={heading} tabIndex={-1}>
              {title}
            </h1>
            <p class="muted">{description}</p>
          </header>
          {renderContent()}
        </main>
      </div>
      {notifications}
      {dialog}
    </ConsoleContext.Provider>
  );
}

interface Route {
  workspace: string | undefined;
  page: Page | undefined;
}

function Sidebar({ workspace, page, signOut }: Route & Pick<Props, 'signOut'>): VNode {
  const { viewer } = useConsole();
  const action = useAction();
  // The mobile menu is open for one route, so any navigation closes it.
  const routeKey = `${workspace} ${page?.path}`;
  const [menuRouteKey, setMenuRouteKey] = useState<string>();
  const isMenuOpen = menuRouteKey === routeKey;
  const closeMenu = (): void => setMenuRouteKey(undefined);
  return (
    <aside class={isMenuOpen ? 'sidebar open' : 'sidebar'}>
      <div class="brand">
        <img src="icon.svg" alt="" width="32" height="32" />
        <div class="two-lines">
          <strong>{viewer.workspace?.display_name ?? 'Foyer'}</strong>
          <small>{viewer.workspace ? 'Foyer console' : (workspace ?? 'Operator console')}</small>
        </div>
        <button
          type="button"
          class="menu"
          aria-expanded={isMenuOpen}
          onClick={() => setMenuRouteKey(isMenuOpen ? undefined : routeKey)}
        >
          Menu
        </button>
      </div>
      <nav aria-label="Pages">
        {isOperator(viewer) && (
          <>
            <a href={ALL_WORKSPACES.href} aria-current={page ? undefined : 'page'} onClick={closeMenu}>
              <Icon name="workspaces" />
              {ALL_WORKSPACES.title}
            </a>
            <WorkspaceSwitcher key={workspace} workspace={workspace} page={page} />
          </>
        )}
        {workspace &&
          PAGES.filter(({ permission }) => viewer.permissions.includes(permission)).map((item) => (
            <a
              key={item.path}
              href={buildPageHref(workspace, item.path)}
              aria-current={item === page ? 'page' : undefined}
              onClick={closeMenu}
            >
              <Icon name={item.path} />
              {item.title}
            </a>
          ))}
      </nav>
      <footer>
        <div class="two-lines">
          <strong>{viewer.display_name}</strong>
          <small>{viewer.role ? ROLE_NAMES[viewer.role] : 'All permissions'}</small>
        </div>
        <button type="button" onClick={() => action.run(() => signOut().then(() => undefined))}>
          Sign out
        </button>
      </footer>
    </aside>
  );
}

function WorkspaceSwitcher({ workspace, page }: Route): VNode {
  const { data = [] } = useOperation('workspace.list', {});
  return (
    <select
      aria-label="Workspace"
      value={workspace ?? ''}
      onChange={({ currentTarget }) => location.assign(buildPageHref(currentTarget.value, page?.path ?? 'overview'))}
    >
      <option value="" disabled>
        Choose a workspace
      </option>
      {data.map(({ workspace_id: id, display_name: name }) => (
        <option key={id} value={id}>
          {name === id ? id : `${id} · ${name}`}
        </option>
      ))}
    </select>
  );
}
