import { z } from 'zod';
import { createRandomId } from '../../../core/common/ids.ts';
import { createInvalidInputError } from '../../../core/i18n/errors/general.ts';
import { resolveCaller } from '../../../core/identity/resolver.ts';
import { completeOperation, executeAsOperator, executeOperation } from '../../../core/operations/execute.ts';
import { STREAMED_EXPORTS } from '../../../core/operations/exports.ts';
import { addDocument } from '../../../core/operations/knowledge.ts';
import type { Operation, OperationDependencies, PagedResult } from '../../../core/operations/operation.ts';
import { listProfiles } from '../../../core/operations/profiles.ts';
import { streamAsOperator } from '../../../core/operations/streamed-operation.ts';
import { getUsageColumns, type UsageLine } from '../../../core/operations/usage.ts';
import { extractText, UnreadableDocumentError } from '../../../core/text/documents/extract.ts';
import type { Principal } from '../authentication.ts';
import { createUnauthorizedError, HttpError } from '../http-error.ts';
import type { GatewayDependencies } from '../listener.ts';
import { readBody, readJson } from '../request-body.ts';
import { createMemberPageResponse, createReportResponse, JSON_HEADERS } from './admin-reports.ts';
import { createStreamedResponse } from './streamed-response.ts';

type Input = Record<string, unknown>;

/**
 * The only `self` operations that a key or console session may call. The others (join, switch, create, export, erase)
 * would let its holder widen its access, read private chats or erase its audit trail.
 */
const SELF_OPERATIONS_OVER_HTTP = new Set(['workspace.list', 'approval.decide']);

/** The columns that follow a usage line's own, for the operations that can return CSV. */
export const CSV_EXTRA_COLUMNS: ReadonlyMap<string, string[]> = new Map([
  ['usage.list', []],
  ['usage.report', ['deleted']],
]);

/** Authorises an upload, so that an unauthorised caller's file is neither read nor parsed. */
export const AUTHORIZE_UPLOAD: Operation = {
  ...addDocument,
  readOnly: true,
  input: addDocument.input.omit({ text: true }),
  run: async (_call, input) => input,
};

export const getHttpAccess = ({ name, access }: Operation): Operation['access'] =>
  access === 'self' && !SELF_OPERATIONS_OVER_HTTP.has(name) ? 'operator' : access;

export const toInputJsonSchema = (schema: z.ZodType): z.core.JSONSchema.JSONSchema =>
  z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });

/** Query values are strings, so those that the input schema types as numbers or booleans are converted. */
function parseQueryInput(request: Request, operation: Operation): Input {
  const { properties = {} } = toInputJsonSchema(operation.input);
  return Object.fromEntries(
    [...new URL(request.url).searchParams].map(([name, text]) => {
      const field = properties[name];
      const isNumberOrBoolean =
        typeof field === 'object' && ['integer', 'number', 'boolean'].includes(String(field.type));
      return [name, isNumberOrBoolean && /^(true|false|0|[1-9]\d*)$/.test(text) ? JSON.parse(text) : text];
    }),
  );
}

async function executeAsPrincipal(
  dependencies: OperationDependencies,
  principal: Principal,
  requested: Operation,
  input: Input,
): Promise<unknown> {
  const requestId = createRandomId(16);
  if (principal.kind === 'operator')
    return executeAsOperator(dependencies, { ...principal, requestId }, requested, input);
  const operation = { ...requested, access: getHttpAccess(requested) };
  // A read-only operation also needs a write transaction, because a refusal is audited.
  const outcome = await dependencies.store.write(async (tx) => {
    const actor = await resolveCaller(tx, dependencies, {
      ...principal.origin,
      requestId,
      audience: { kind: 'direct' },
    });
    return actor && executeOperation(tx, dependencies, actor, operation, input);
  });
  if (!outcome) throw createUnauthorizedError();
  return completeOperation(dependencies, outcome);
}

export async function handleOperation(
  dependencies: GatewayDependencies,
  principal: Principal,
  operation: Operation,
  request: Request,
): Promise<Response> {
  const isPost = request.method === 'POST';
  if (!isPost && !operation.readOnly) throw new HttpError(405, 'use_post', 'This operation is not read-only: use POST');
  const maxBytes = dependencies.config.limits.http_body_bytes;
  const input = isPost ? ((await readJson(request, maxBytes)) as Input) : parseQueryInput(request, operation);
  const streamedOperation = STREAMED_EXPORTS.find(({ name }) => name === operation.name);
  if (streamedOperation && principal.kind === 'operator') {
    const operator = { ...principal, requestId: createRandomId(16) };
    return createStreamedResponse(dependencies, request, JSON_HEADERS, (sink) =>
      streamAsOperator(dependencies, operator, streamedOperation, input, { sink, indentWidth: 0 }),
    );
  }
  const result = await executeAsPrincipal(dependencies, principal, operation, input);
  if (operation.name === listProfiles.name)
    return createMemberPageResponse(dependencies, principal, request, result as PagedResult<object>);
  const extraColumns = CSV_EXTRA_COLUMNS.get(operation.name);
  if (!extraColumns) return Response.json(result ?? null);
  const csvColumns = request.headers.get('accept')?.includes('text/csv')
    ? [...getUsageColumns(operation.input.parse(input).by as string | undefined), ...extraColumns]
    : undefined;
  return createReportResponse(dependencies, principal, request, { lines: result as UsageLine[], csvColumns });
}

/** `knowledge.add` for a file: the body is its bytes, and the query has the other fields. */
export async function handleDocumentUpload(
  dependencies: OperationDependencies,
  principal: Principal,
  request: Request,
): Promise<Response> {
  const { attachment_bytes, document_characters } = dependencies.config.limits;
  const input = parseQueryInput(request, AUTHORIZE_UPLOAD);
  await executeAsPrincipal(dependencies, principal, AUTHORIZE_UPLOAD, input);
  if (request.headers.get('content-type')?.startsWith('multipart/'))
    throw createInvalidInputError(['Send the file itself as the body, not a form']);
  const file = { name: String(input.name), bytes: await readBody(request, attachment_bytes) };
  const tenant = principal.kind === 'person' ? principal.origin.tenant : undefined;
  const { text, truncated } = await extractText(file, {
    maxChars: document_characters,
    signal: request.signal,
    tenant,
  }).catch((error: unknown) => {
    throw error instanceof UnreadableDocumentError ? new HttpError(400, error.code, error.message) : error;
  });
  if (truncated)
    throw new HttpError(413, 'too_large', `The file is longer than the limit of ${document_characters} characters`);
  return Response.json(await executeAsPrincipal(dependencies, principal, addDocument, { ...input, text }));
}
