/** Failures in what a person or an agent wrote, each with its meaning. */
export const INPUT_CODES = {
  json_invalid: "The text is not strict JSON, or the value has no canonical form",
  input_invalid: "The value does not have the required shape",
  input_too_large: "The input passes a stated limit",
  config_invalid: "The config file is malformed",
  worker_invalid: "A worker file is malformed",
  schema_unsupported: "A result schema uses a keyword outside the supported set",
  intent_invalid: "A tool call, or the intent that records it, is not allowed",
  file_unreadable: "A file is missing, is not a regular file, or is not UTF-8 text",
  tool_unknown: "The worker has no tool of that name",
  push_refused: "The checkout's commits cannot be delivered as they are",
} as const;
