//! RFC 9497's vectors for ristretto255-SHA512, in the OPRF and VOPRF modes, on every backend.

use std::io::Write;

use psi_kernel::{Kernel, Scalar, Scalars, invert_all};
use serde_json::Value;

const VECTORS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/vectors/rfc9497_ristretto255.json");

#[test]
fn every_backend_gives_the_published_values() {
    let Ok(text) = std::fs::read_to_string(VECTORS) else {
        // Written past the test harness's capture, so that a skip shows in a passing run.
        return writeln!(std::io::stderr(), "SKIPPED: RFC 9497's vectors, as {VECTORS} is absent").unwrap();
    };
    let suites: Vec<Value> = serde_json::from_str(&text).unwrap();
    for mode in [0, 1] {
        let suite = suites.iter().find(|suite| suite["mode"] == mode).unwrap();
        let vectors = suite["vectors"].as_array().unwrap();
        assert!(!vectors.is_empty());
        for vector in vectors {
            for item in 0..vector["Batch"].as_u64().unwrap() as usize {
                match bytes(&vector["Input"], item).len() {
                    1 => check::<1>(suite, vector, item),
                    17 => check::<17>(suite, vector, item),
                    other => panic!("no case for an input of {other} bytes"),
                }
            }
        }
    }
}

fn check<const N: usize>(suite: &Value, vector: &Value, item: usize) {
    let dst = bytes(&suite["groupDST"], 0);
    let secret = scalar(&suite["skSm"], 0);
    let input: [[u8; N]; 1] = [bytes(&vector["Input"], item).try_into().unwrap()];
    for kernel in Kernel::available() {
        let expect = |actual: &[u8], field: &str| {
            assert_eq!(actual, bytes(&vector[field], item), "{field} on {}", kernel.name());
        };
        let mut blind = [scalar(&vector["Blind"], item)];
        let [mut blinded, mut evaluated, mut unblinded, mut direct] = [[[0; 32]]; 4];
        let mut output = [[0; 64]];

        kernel.hash_and_multiply(&dst, &input, Scalars::Each(&blind), &mut blinded);
        expect(&blinded[0], "BlindedElement");
        kernel.multiply(&blinded, Scalars::One(&secret), &mut evaluated).unwrap();
        expect(&evaluated[0], "EvaluationElement");
        invert_all(&mut blind);
        kernel.multiply(&evaluated, Scalars::Each(&blind), &mut unblinded).unwrap();
        kernel.finalize(&input, &unblinded, &mut output);
        expect(&output[0], "Output");

        kernel.hash_and_multiply(&dst, &input, Scalars::One(&secret), &mut direct);
        assert_eq!(direct, unblinded, "the key holder's own evaluation on {}", kernel.name());
    }
}

/// A batch's values are listed with commas between them.
fn bytes(field: &Value, item: usize) -> Vec<u8> {
    hex::decode(field.as_str().unwrap().split(',').nth(item).unwrap()).unwrap()
}

fn scalar(field: &Value, item: usize) -> Scalar {
    Scalar::from_canonical_bytes(bytes(field, item).try_into().unwrap()).unwrap()
}
