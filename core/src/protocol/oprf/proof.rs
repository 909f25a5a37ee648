//! RFC 9497's proof that a batch was evaluated under the key of a public point (section 2.2), with its names.

use curve25519_dalek::ristretto::CompressedRistretto;
use psi_kernel::{Element, InvalidPoint, Kernel, RistrettoPoint, Scalar, Scalars};
use sha2::{Digest, Sha512};

use crate::crypto::labels;
use crate::parallel::prelude::*;
use crate::protocol::tagged::CHUNK_KEYS;

/// c and s.
pub type Proof = [u8; 64];

/// `r` is secret, uniform and used once.
pub fn generate(
    k: &Scalar,
    r: &Scalar,
    b: &Element,
    c: &[Element],
    d: &[Element],
) -> Result<Proof, InvalidPoint> {
    let m = composite(&weights(b, c, d), c)?;
    let challenge = challenge(b, [m, k * m, RistrettoPoint::mul_base(r), r * m]);
    let halves = [challenge.to_bytes(), (r - challenge * k).to_bytes()];
    Ok(std::array::from_fn(|i| halves[i / 32][i % 32]))
}

pub fn verify(b: &Element, c: &[Element], d: &[Element], proof: &Proof) -> Option<()> {
    let scalar = |half: usize| Scalar::from_canonical_bytes(proof.as_chunks().0[half]).into_option();
    let claimed = scalar(0)?;
    let s = scalar(1)?;
    let weights = weights(b, c, d);
    let m = composite(&weights, c).ok()?;
    let z = composite(&weights, d).ok()?;
    let t2 = RistrettoPoint::mul_base(&s) + claimed * CompressedRistretto(*b).decompress()?;
    (challenge(b, [m, z, t2, s * m + claimed * z]) == claimed).then_some(())
}

fn weights(b: &Element, c: &[Element], d: &[Element]) -> Vec<Scalar> {
    let seed = Sha512::digest([framed(b), framed(labels::VOPRF_SEED)].concat());
    let weight = |(i, (c, d)): (usize, (&Element, &Element))| {
        hash_to_scalar(
            &[&framed(&seed)[..], &(i as u16).to_be_bytes(), &framed(c), &framed(d), b"Composite"].concat(),
        )
    };
    c.par_iter().zip(d).enumerate().map(weight).collect()
}

fn composite(weights: &[Scalar], points: &[Element]) -> Result<RistrettoPoint, InvalidPoint> {
    let sums = weights.par_chunks(CHUNK_KEYS).zip(points.par_chunks(CHUNK_KEYS)).map(|(weights, points)| {
        let mut products = vec![Element::default(); points.len()];
        Kernel::selected().multiply(points, Scalars::Each(weights), &mut products)?;
        Kernel::selected().sum(&products)
    });
    sums.sum()
}

fn challenge(b: &Element, points: [RistrettoPoint; 4]) -> Scalar {
    let points = points.map(|point| framed(point.compress().as_bytes())).concat();
    hash_to_scalar(&[&framed(b)[..], &points, b"Challenge"].concat())
}

/// RFC 9380's `expand_message_xmd` for 64 bytes, reduced.
fn hash_to_scalar(message: &[u8]) -> Scalar {
    let tag = [labels::VOPRF_HASH_TO_SCALAR, &[labels::VOPRF_HASH_TO_SCALAR.len() as u8]].concat();
    let b0 = Sha512::new_with_prefix([0; 128])
        .chain_update(message)
        .chain_update([0, 64, 0])
        .chain_update(&tag)
        .finalize();
    Scalar::from_bytes_mod_order_wide(
        &Sha512::new_with_prefix(b0).chain_update([1]).chain_update(&tag).finalize().into(),
    )
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::Value;

    use super::*;

    #[test]
    fn the_rfcs_proofs() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/vectors/rfc9497_ristretto255.json");
        let Ok(text) = std::fs::read_to_string(path) else {
            return writeln!(std::io::stderr(), "SKIPPED: RFC 9497's proofs, as {path} is absent").unwrap();
        };
        let suite = serde_json::from_str::<Vec<Value>>(&text)
            .unwrap()
            .into_iter()
            .find(|suite| suite["mode"] == 1)
            .unwrap();
        let bytes = |field: &Value| hex::decode(field.as_str().unwrap().replace(',', "")).unwrap();
        let list = |field: &Value| bytes(field).as_chunks::<32>().0.to_vec();
        let scalar = |field: &Value| Scalar::from_canonical_bytes(list(field)[0]).unwrap();
        assert_eq!(bytes(&suite["groupDST"]), labels::VOPRF_HASH_TO_GROUP);
        assert_eq!(suite["vectors"].as_array().unwrap().len(), 3);
        for vector in suite["vectors"].as_array().unwrap() {
            let b = list(&suite["pkSm"])[0];
            let c = list(&vector["BlindedElement"]);
            let d = list(&vector["EvaluationElement"]);
            let proof =
                generate(&scalar(&suite["skSm"]), &scalar(&vector["Proof"]["r"]), &b, &c, &d).unwrap();
            assert_eq!(proof[..], bytes(&vector["Proof"]["proof"]));
            assert!(verify(&b, &c, &d, &proof).is_some() && verify(&b, &d, &c, &proof).is_none());
        }
    }
}
