/** Any JSON value. */
export type Json = null | boolean | number | string | Json[] | JsonObject;

/** A JSON object. */
export interface JsonObject {
  [key: string]: Json;
}

/**
 * A whole number, zero or more.
 * @asType integer
 * @minimum 0
 */
export type Count = number;

/**
 * A whole number, one or more.
 * @asType integer
 * @minimum 1
 */
export type Positive = number;

/**
 * A span of time in milliseconds, of at most ten years.
 * @asType integer
 * @minimum 0
 * @maximum 315360000000
 */
export type Milliseconds = number;

/**
 * From 1, the most urgent, to 5.
 * @asType integer
 * @minimum 1
 * @maximum 5
 */
export type Priority = number;

/**
 * A share of grants.
 * @asType integer
 * @minimum 1
 * @maximum 1000
 */
export type Weight = number;

/**
 * A UTC instant with milliseconds. The form is fixed, so text order is time order.
 * @pattern ^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])T([01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$
 */
export type Timestamp = string;

/**
 * SHA-256 in lower-case hexadecimal.
 * @pattern ^[0-9a-f]{64}$
 */
export type Digest = string;

/**
 * A Git object id.
 * @pattern ^([0-9a-f]{40}|[0-9a-f]{64})$
 */
export type GitOid = string;

/**
 * The id of a queue commit. It is never a Git object id.
 * @pattern ^q\d{1,15}-[0-9a-f]{16}$
 */
export type CommitId = string;

/**
 * The id of a Claim.
 * @pattern ^c[1-9]\d{0,11}$
 */
export type ClaimId = string;

/**
 * The id of a dispatch.
 * @pattern ^d[1-9]\d{0,11}$
 */
export type DispatchId = string;

/**
 * The id of a gate.
 * @pattern ^g[1-9]\d{0,11}$
 */
export type GateId = string;

/**
 * Text that a user chose as an identifier: no control characters, and no space at either end.
 * @minLength 1
 * @maxLength 200
 * @pattern ^(?!\s)[^\u0000-\u001f\u007f-\u009f]*(?<!\s)$
 */
export type Label = string;

/**
 * The name of a worker, pool or signal: letters, digits, dots, dashes and underscores.
 * @pattern ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
 */
export type Name = string;

/**
 * A branch name or revision that Git accepts and cannot mistake for an option.
 * @minLength 1
 * @maxLength 200
 * @pattern ^(?![-/.])(?!HEAD$|@$)(?!.*(\.\.|//|/\.|@\{|\.lock(/|$)|[/.]$))[^\u0000-\u0020\u007f-\u009f~^:?*\[\\]+$
 */
export type RefName = string;

/**
 * A repository on a forge, as owner/name.
 * @maxLength 140
 * @pattern ^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}/(?!\.\.?$)[A-Za-z0-9._-]+$
 */
export type RepositoryName = string;

/**
 * A short explanation for people.
 * @maxLength 500
 */
export type Detail = string;
