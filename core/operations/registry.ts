import { listAccounts } from './accounts.ts';
import { decideApproval, listApprovals } from './approvals.ts';
import { listAudit, searchAudit } from './audit.ts';
import { exportAudit } from './audit-export.ts';
import { bindWorkspace, unbindWorkspace } from './bindings.ts';
import { exportUser, exportWorkspace } from './exports.ts';
import { createInvite, joinWorkspace, listInvites, revokeInvite } from './invites.ts';
import { createKey, listKeys, revokeKey } from './keys.ts';
import { addDocument, listDocuments, removeDocument } from './knowledge.ts';
import { importMembers } from './member-import.ts';
import { assignMember, removeMember } from './members.ts';
import type { Operation } from './operation.ts';
import { eraseUser } from './personal-data.ts';
import { getUserInfo, listDisplayNames, listProfiles, setOwnProfile, setProfile } from './profiles.ts';
import { QUEUE_OPERATIONS } from './queue.ts';
import { listSecrets, removeSecret, setSecret } from './secrets.ts';
import { configureWorkspace, getSettingChoices, getSettings } from './settings.ts';
import { listTools, setToolPolicy } from './tools.ts';
import { getOwnUsage, getWorkspaceBudget, listTopUsers, listWorkspaceUsage, reportAllUsage } from './usage.ts';
import { createWorkspace, deleteWorkspace, getWorkspaceInfo, listWorkspaces, switchWorkspace } from './workspaces.ts';

const TYPED_OPERATIONS = [
  listProfiles,
  getUserInfo,
  assignMember,
  removeMember,
  setProfile,
  setOwnProfile,
  exportUser,
  eraseUser,
  importMembers,
  listWorkspaces,
  getWorkspaceInfo,
  createWorkspace,
  switchWorkspace,
  exportWorkspace,
  deleteWorkspace,
  getSettings,
  configureWorkspace,
  setToolPolicy,
  bindWorkspace,
  unbindWorkspace,
  createInvite,
  listInvites,
  revokeInvite,
  joinWorkspace,
  setSecret,
  listSecrets,
  removeSecret,
  addDocument,
  listDocuments,
  removeDocument,
  listApprovals,
  decideApproval,
  getOwnUsage,
  getWorkspaceBudget,
  listWorkspaceUsage,
  reportAllUsage,
  listAudit,
  searchAudit,
  ...QUEUE_OPERATIONS,
  createKey,
  listKeys,
  revokeKey,
  exportAudit,
  listAccounts,
  listDisplayNames,
  listTools,
  getSettingChoices,
  listTopUsers,
];

/** Every management operation. The permission test has a row for each. */
export const OPERATIONS: readonly Operation[] = TYPED_OPERATIONS;

/** The type of each operation, by name. */
export type OperationsByName = { [Definition in (typeof TYPED_OPERATIONS)[number] as Definition['name']]: Definition };
