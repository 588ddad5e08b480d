import type { z } from 'zod';
import { PERMISSIONS } from '../../../core/contracts/roles.ts';
import type { Operation } from '../../../core/operations/operation.ts';
import { OPERATIONS } from '../../../core/operations/registry.ts';
import { AUTHORIZE_UPLOAD, CSV_EXTRA_COLUMNS, getHttpAccess, toInputJsonSchema } from './admin.ts';
import { chatSchema } from './chat.ts';
import { completionSchema } from './openai-request.ts';

const STRING_SCHEMA = { type: 'string' };
const WORKSPACE_PARAMETER = { $ref: '#/components/parameters/Workspace' };
const CHAT_HEADERS = [WORKSPACE_PARAMETER, { $ref: '#/components/parameters/IdempotencyKey' }];
const EVENT_STREAM_CONTENT = { 'text/event-stream': { schema: STRING_SCHEMA } };

const buildObjectSchema = (properties: Record<string, object>): object => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
});

const buildJsonContent = (schema: object = {}): object => ({ 'application/json': { schema } });

const buildRequestBody = (schema: z.ZodType): object => ({
  required: true,
  content: buildJsonContent(toInputJsonSchema(schema)),
});

const buildResponses = (content: object, others: object = {}): object => ({
  200: { description: 'The result', content },
  ...others,
  default: { $ref: '#/components/responses/Error' },
});

function buildQueryParameters(schema: z.ZodType): object[] {
  const { properties = {}, required = [] } = toInputJsonSchema(schema);
  return Object.entries(properties).map(([name, field]) => ({
    name,
    in: 'query',
    required: required.includes(name),
    schema: field,
  }));
}

function describeAccess(operation: Operation): string {
  const access = getHttpAccess(operation);
  if (access === 'operator') return "Needs the operator's key.";
  if (access === 'self') return 'Needs `user` to be the caller, or the operator.';
  return `Needs the role ${PERMISSIONS[access]} or above in \`workspace\`, or the operator.`;
}

function buildOperationPath(operation: Operation): object {
  const { name, summary, input, readOnly } = operation;
  const shared = {
    summary,
    description: describeAccess(operation),
    tags: [name.split('.')[0]],
    responses: buildResponses({
      ...buildJsonContent(),
      ...(CSV_EXTRA_COLUMNS.has(name) && { 'text/csv': { schema: STRING_SCHEMA } }),
    }),
  };
  return {
    parameters: [WORKSPACE_PARAMETER],
    post: { ...shared, operationId: name, requestBody: buildRequestBody(input) },
    get: readOnly && { ...shared, operationId: `${name}.get`, parameters: buildQueryParameters(input) },
  };
}

function buildAgentPaths(): object {
  const reply = buildJsonContent(buildObjectSchema({ reply: STRING_SCHEMA, session_id: STRING_SCHEMA }));
  const approval = buildObjectSchema({
    id: STRING_SCHEMA,
    tool: STRING_SCHEMA,
    arguments: STRING_SCHEMA,
    approver: STRING_SCHEMA,
    state: STRING_SCHEMA,
    expires_at: STRING_SCHEMA,
  });
  const approvals = { type: 'array', items: approval };
  const pendingResponses = {
    202: {
      description: 'The turn waits for an approval',
      content: buildJsonContent(
        buildObjectSchema({ reply: STRING_SCHEMA, session_id: STRING_SCHEMA, reply_id: STRING_SCHEMA, approvals }),
      ),
    },
  };
  const buildRoute = (operationId: string, summary: string, fields: object = {}): object => ({
    operationId,
    summary,
    tags: ['agent'],
    parameters: [WORKSPACE_PARAMETER],
    responses: buildResponses(buildJsonContent()),
    ...fields,
  });
  return {
    '/v1/me': { get: buildRoute('me', 'Show the identity of the key') },
    '/v1/models': { get: buildRoute('models', 'List the models that may be selected') },
    '/v1/chat': {
      post: buildRoute('chat', 'Send the agent a message', {
        parameters: CHAT_HEADERS,
        requestBody: buildRequestBody(chatSchema),
        responses: buildResponses({ ...reply, ...EVENT_STREAM_CONTENT }, pendingResponses),
      }),
    },
    '/v1/chat/replies/{reply_id}': {
      get: buildRoute('chat.reply', 'Fetch the reply of a turn that waited for an approval', {
        parameters: [WORKSPACE_PARAMETER, { name: 'reply_id', in: 'path', required: true, schema: STRING_SCHEMA }],
        responses: buildResponses(reply, pendingResponses),
      }),
    },
    '/v1/chat/completions': {
      post: buildRoute('chat.completions', "The same agent, in OpenAI's format", {
        parameters: CHAT_HEADERS,
        requestBody: buildRequestBody(completionSchema),
        responses: buildResponses({ ...buildJsonContent(), ...EVENT_STREAM_CONTENT }),
      }),
    },
  };
}

/** The same for every deployment, so it needs no key. */
export function buildOpenApiDocument(): object {
  const upload = {
    operationId: 'knowledge.upload',
    summary: 'Add a text, PDF or Word file as a document',
    description: describeAccess(AUTHORIZE_UPLOAD),
    tags: ['knowledge'],
    parameters: [WORKSPACE_PARAMETER, ...buildQueryParameters(AUTHORIZE_UPLOAD.input)],
    requestBody: { required: true, content: { 'application/octet-stream': {} } },
    responses: buildResponses(buildJsonContent()),
  };
  const buildHeaderParameter = (name: string, description: string): object => ({
    name,
    in: 'header',
    description,
    schema: STRING_SCHEMA,
  });
  return {
    openapi: '3.1.0',
    info: { title: 'Foyer', version: '1' },
    security: [{ key: [] }],
    paths: {
      ...buildAgentPaths(),
      ...Object.fromEntries(
        OPERATIONS.map((operation) => [`/v1/admin/${operation.name}`, buildOperationPath(operation)]),
      ),
      '/v1/admin/knowledge.upload': { post: upload },
    },
    components: {
      securitySchemes: { key: { type: 'http', scheme: 'bearer' } },
      parameters: {
        Workspace: buildHeaderParameter('X-Workspace', "Another workspace that the key's user may already use"),
        IdempotencyKey: buildHeaderParameter(
          'Idempotency-Key',
          'A repeated request with this key gets the same response',
        ),
      },
      responses: {
        Error: {
          description: 'A refusal or a failure',
          content: buildJsonContent(
            buildObjectSchema({ error: buildObjectSchema({ code: STRING_SCHEMA, message: STRING_SCHEMA }) }),
          ),
        },
      },
    },
  };
}
