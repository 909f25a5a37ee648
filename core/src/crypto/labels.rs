//! Every domain-separation label. Changing one changes the stored and wire formats.

/// RFC 9497, section 4.1, for mode 0 of ristretto255-SHA512.
pub const OPRF_HASH_TO_GROUP: &[u8] = b"HashToGroup-OPRFV1-\x00-ristretto255-SHA512";

pub const FINGERPRINT: &[u8] = b"psi/1/fingerprint";
pub const OPRF_KEY: &[u8] = b"psi/1/oprf-key";
pub const BLINDS: &[u8] = b"psi/1/blinds";
pub const KEY: &[u8] = b"psi/1/key";
pub const FALLBACK_KEY: &[u8] = b"psi/1/fallback-key";
pub const RECORD_KEY: &[u8] = b"psi/1/record-key";
pub const PADDING: &[u8] = b"psi/1/padding";
pub const SHORT_HASH: &[u8] = b"psi/1/short-hash";
pub const SUM_KEYS: &[u8] = b"psi/1/sum-keys";
pub const SUM_RANDOMNESS: &[u8] = b"psi/1/sum-randomness";
pub const GROUP_ORDER: &[u8] = b"psi/1/group-order";
pub const PROOF_NONCE: &[u8] = b"psi/1/proof-nonce";
pub const LEDGER: &[u8] = b"psi/1/ledger";
pub const NOISE: &[u8] = b"psi/1/noise";
pub const SEALING: &[u8] = b"psi/1/sealing";
pub const RUN: &[u8] = b"psi/1/run";
pub const BASE_OT: &[u8] = b"psi/1/base-ot";
pub const BASE_OT_POINT: &[u8] = b"psi/1/base-ot-point";
pub const BASE_OT_KEY: &[u8] = b"psi/1/base-ot-key";
pub const CHOICES: &[u8] = b"psi/1/choices";
pub const SPOT_SEED: &[u8] = b"psi/1/spot-seed";
pub const SPOT_DUMMIES: &[u8] = b"psi/1/spot-dummies";
pub const SPOT_TAG: &[u8] = b"psi/1/spot-tag";
pub const AGREEMENT: &[u8] = b"psi/1/agreement";
pub const POLY_POINT: &[u8] = b"psi/1/poly-point";
pub const POLY_TAG: &[u8] = b"psi/1/poly-tag";
pub const POLY_PERMUTATION: &[u8] = b"psi/1/poly-permutation";
pub const GLS_KEY: &[u8] = b"psi/1/gls254-key";
pub const GLS_HASH_TO_GROUP: &[u8] = b"psi/1/gls254";
pub const RSA_PRIMES: &[u8] = b"psi/1/rsa-primes";
pub const RSA_CHALLENGE: &[u8] = b"psi/1/rsa-challenge";
pub const OT_CHALLENGE: &[u8] = b"psi/1/ot-challenge";
pub const OT_PAD: &[u8] = b"psi/1/ot-pad";
pub const BITWISE_INPUT: &[u8] = b"psi/1/bitwise-input";
pub const NAOR_REINGOLD_KEY: &[u8] = b"psi/1/naor-reingold-key";
pub const AES_KEY: &[u8] = b"psi/1/aes-key";
pub const OPENMINED_KEY: &[u8] = b"psi/1/openmined-key";
pub const INTAKE: &[u8] = b"psi/1/intake";
pub const AUDIT_ROW: &[u8] = b"psi/1/audit-row";
pub const AUDIT_END: &[u8] = b"psi/1/audit-end";
pub const KEY_NAME: &[u8] = b"psi/1/key-name";
pub const MASKED_COPY: &[u8] = b"psi/1/masked-copy";
pub const BULK: &[u8] = b"psi/1/bulk";
pub const CIRCUIT_ITEM: &[u8] = b"psi/1/circuit-item";
pub const CIRCUIT_NONCE: &[u8] = b"psi/1/circuit-nonce";
pub const CIRCUIT_SEED: &[u8] = b"psi/1/circuit-seed";
pub const CIRCUIT_TRANSFERS: &[u8] = b"psi/1/circuit-transfers";
pub const CIRCUIT_BINS: &[u8] = b"psi/1/circuit-bins";
pub const CIRCUIT_POSITION: &[u8] = b"psi/1/circuit-position";
pub const CIRCUIT_BAND: &[u8] = b"psi/1/circuit-band";
pub const CIRCUIT_FUNCTION: &[u8] = b"psi/1/circuit-function";
pub const CIRCUIT_TAGS: &[u8] = b"psi/1/circuit-tags";
pub const CIRCUIT_SHARES: &[u8] = b"psi/1/circuit-shares";
pub const CIRCUIT_FREE_COLUMNS: &[u8] = b"psi/1/circuit-free-columns";
pub const CIRCUIT_UNIT: &[u8] = b"psi/1/circuit-unit";
pub const CIRCUIT_ROOTS: &[u8] = b"psi/1/circuit-roots";
pub const VOLE: &[u8] = b"psi/1/vole-";
pub const VOLE_NONCE: &[u8] = b"psi/1/vole-nonce";
pub const VOLE_TRANSFERS: &[u8] = b"psi/1/vole-transfers";
pub const VOLE_KEM: &[u8] = b"psi/1/vole-kem";
pub const VOLE_BASE_NUMBERS: &[u8] = b"psi/1/vole-numbers";
pub const VOLE_CHOICES: &[u8] = b"psi/1/vole-choices";
pub const VOLE_ROOTS: &[u8] = b"psi/1/vole-roots";
pub const VOLE_CHALLENGES: &[u8] = b"psi/1/vole-challenges";
pub const VOLE_RECORD: &[u8] = b"psi/1/vole-record";
pub const OWN_COPY: &[u8] = b"psi/1/own-copy";
pub const GRANT_SECRET: &[u8] = b"psi/1/grant-secret";
pub const GRANT_SECRET_ID: &[u8] = b"psi/1/grant-secret-id";
pub const GRANT_ROOT: &[u8] = b"psi/1/grant-root";
pub const CELL_ADDRESS: &[u8] = b"psi/1/cell-address";
pub const CELL_KEY: &[u8] = b"psi/1/cell-key";
pub const RECEIPT: &[u8] = b"psi/1/receipt";
pub const REPORT_KEY: &[u8] = b"psi/1/report-key";
pub const REPLY_ADDRESS: &[u8] = b"psi/1/reply-address";

/// These two are short so that each hash takes one block.
pub const VOLE_ITEM: &[u8] = b"psi/1/d";
pub const VOLE_TAG: &[u8] = b"psi/1/t";

/// The same RFC, for mode 1.
pub const VOPRF_HASH_TO_GROUP: &[u8] = b"HashToGroup-OPRFV1-\x01-ristretto255-SHA512";
pub const VOPRF_HASH_TO_SCALAR: &[u8] = b"HashToScalar-OPRFV1-\x01-ristretto255-SHA512";
pub const VOPRF_SEED: &[u8] = b"Seed-OPRFV1-\x01-ristretto255-SHA512";
