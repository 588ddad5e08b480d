/** The library. Everything that is not exported here, or under `foyer/<adapter>` or `foyer/testing`, may change. */
export { z } from 'zod';
export { FoyerError } from '../core/common/errors.ts';
export type { Adapter, AdapterHost, Health } from '../core/contracts/adapter.ts';
export type { Handler, HandlerTurn } from '../core/contracts/handler.ts';
export { type Audience, assertContext, type IdentityContext } from '../core/contracts/identity-context.ts';
export type { Attachment, Chat, InboundEvent, InboundMessage, Sender } from '../core/contracts/inbound.ts';
export type { ModelMessage } from '../core/contracts/model.ts';
export { type Content, type Part, SendError, type SendOptions, type Target } from '../core/contracts/outbound.ts';
export type { AdapterEnvironment, Platform } from '../core/contracts/platform.ts';
export type { Permission, Role } from '../core/contracts/roles.ts';
export { defineTool, type Tool, ToolError, type ToolScope } from '../core/contracts/tool.ts';
export { Refusal } from '../core/i18n/refusal.ts';
export type { LanguageModel } from '../core/models/ai-sdk.ts';
export type { OwnAccount } from './library/accounts.ts';
export type { Command } from './library/commands.ts';
export { createFoyer, type Foyer, type Manage, type OperationName, type Started } from './library/foyer.ts';
export type { Additions, FoyerOptions } from './library/options.ts';
