import type { FunctionComponent } from 'preact';
import type { Permission } from '../../core/contracts/roles.ts';
import type { PageProps } from './context.ts';
import { Audit } from './pages/audit.tsx';
import { Chat } from './pages/chat.tsx';
import { Documents } from './pages/documents.tsx';
import { Invites } from './pages/invites.tsx';
import { Members } from './pages/members.tsx';
import { Overview } from './pages/overview.tsx';
import { Secrets } from './pages/secrets.tsx';
import { Settings } from './pages/settings.tsx';
import { Tools } from './pages/tools.tsx';
import { Usage } from './pages/usage.tsx';
import type { IconName } from './ui/icon.tsx';

export interface Page {
  /** The URL path segment, which also names the icon. */
  path: IconName;
  title: string;
  description: string;
  /** Controls only whether the page is shown. The server authorises each request. */
  permission: Permission;
  View: FunctionComponent<PageProps>;
}

export const PAGES: readonly Page[] = [
  {
    path: 'overview',
    title: 'Overview',
    description: 'The current status of this workspace.',
    permission: 'manage_users',
    View: Overview,
  },
  {
    path: 'members',
    title: 'Members',
    description: 'The users of this workspace. A role change applies from their next message.',
    permission: 'manage_users',
    View: Members,
  },
  {
    path: 'invites',
    title: 'Invites',
    description: 'People join by sending a code to the bot.',
    permission: 'manage_users',
    View: Invites,
  },
  {
    path: 'tools',
    title: 'Tools',
    description: 'What the agent may do, and the calls that wait for your approval.',
    permission: 'configure_tools',
    View: Tools,
  },
  {
    path: 'documents',
    title: 'Documents',
    description: 'The agent searches these when it answers people in this workspace.',
    permission: 'configure_tools',
    View: Documents,
  },
  {
    path: 'chat',
    title: 'Try the agent',
    description: "A chat as yourself, with this workspace's prompt, tools and budget.",
    permission: 'chat',
    View: Chat,
  },
  {
    path: 'usage',
    title: 'Usage',
    description: 'Model calls, tokens and cost. Days are counted in UTC.',
    permission: 'manage_users',
    View: Usage,
  },
  {
    path: 'audit',
    title: 'Audit log',
    description: 'Changes, sign-ins, tool calls and refusals, newest first.',
    permission: 'read_audit',
    View: Audit,
  },
  {
    path: 'settings',
    title: 'Settings',
    description: 'Changes apply from the next message.',
    permission: 'manage_workspace',
    View: Settings,
  },
  {
    path: 'secrets',
    title: 'Secrets',
    description: 'Keys for models and tools. They are stored encrypted and never shown again.',
    permission: 'manage_workspace',
    View: Secrets,
  },
];
