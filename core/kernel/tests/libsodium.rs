//! Every backend that this CPU can run, held equal to libsodium.

mod sodium;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use psi_kernel::{Element, InvalidPoint, Kernel, Scalar, Scalars, invert_all};

const DST: &[u8] = b"psi-kernel tests";
const IDENTITY: Element = [0; 32];

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(9497),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn ragged_batches_agree(items in vec((any::<[u8; 32]>(), scalar()), 0..36), one in scalar()) {
        let (inputs, each): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        assert_agreement(DST, &inputs, Scalars::Each(&each));
        assert_agreement(DST, &inputs, Scalars::One(&one));
    }

    #[test]
    fn arbitrary_bytes_get_the_same_verdict(candidates in vec(encoding(), 16), place in any::<Index>(), size in 1..20usize) {
        let secret = Scalar::from(7u8);
        let mut points = valid_points(size);
        let place = place.index(size);
        for candidate in candidates {
            points[place] = candidate;
            // Some releases of libsodium ignore the top bit, which RFC 9496 forbids.
            let expected = sodium::multiply(secret.as_bytes(), &candidate).filter(|_| candidate[31] < 0x80);
            for kernel in Kernel::available() {
                let mut out = vec![IDENTITY; size];
                let verdict = kernel.multiply(&points, Scalars::One(&secret), &mut out);
                prop_assert_eq!(verdict.ok().map(|()| out[place]), expected, "{}", kernel.name());
            }
        }
    }

    #[test]
    fn shared_inversion_inverts_each(scalars in vec(scalar().prop_filter("zero", |k| *k != Scalar::ZERO), 0..20)) {
        let mut inverses = scalars.clone();
        invert_all(&mut inverses);
        prop_assert!(scalars.iter().zip(&inverses).all(|(k, inverse)| k * inverse == Scalar::ONE));
    }
}

#[test]
fn batches_past_one_shared_inversion_agree() {
    for size in [0, 127, 128, 129, 511, 512, 513, 1033] {
        let scalars: Vec<Scalar> = (0..size).map(seeded_scalar).collect();
        assert_agreement(DST, &seeded_inputs::<32>(size), Scalars::Each(&scalars));
    }
    assert_agreement(DST, &seeded_inputs::<32>(523), Scalars::One(&seeded_scalar(0)));
}

/// Zero is among them: its product is the identity, which must not spoil the shared inversion.
#[test]
fn edge_scalars_agree() {
    let scalars = edge_scalars();
    assert_agreement(DST, &seeded_inputs::<32>(scalars.len()), Scalars::Each(&scalars));
    assert_agreement(DST, &seeded_inputs::<32>(19), Scalars::One(&Scalar::ZERO));
}

/// The lengths put each hash's padding on both sides of a block's end.
#[test]
fn inputs_and_tags_of_any_length_agree() {
    let secret = seeded_scalar(1);
    let one = Scalars::One(&secret);
    for length in (0..=130).chain([255, 256, 1000]) {
        assert_agreement(&vec![0x5a; length], &seeded_inputs::<32>(2), one);
    }
    macro_rules! lengths {
        ($($length:literal)*) => { $(assert_agreement(DST, &seeded_inputs::<$length>(11), one);)* };
    }
    lengths!(0 1 67 68 83 84 85 91 92 107 108 109 128 300 65535);
}

#[test]
fn a_bad_point_is_refused_wherever_it_stands_and_leaves_no_output() {
    let valid = valid_points(530);
    let mut top_bit = valid[0];
    top_bit[31] |= 0x80;
    // From p - 1, whose y is zero, through every value of 255 bits that is not reduced.
    let near_p = (0xec..=0xff).map(|low| field_element(low, 0xff, 0x7f));
    let others = [
        IDENTITY,
        field_element(1, 0, 0),
        field_element(0, 0, 0x80),
        [0xff; 32],
        top_bit,
        negative(&valid[0]),
    ];
    let anywhere = near_p.chain(others).flat_map(|bad| (0..17).map(move |place| (bad, place, 17)));
    for (bad, place, size) in anywhere.chain([(IDENTITY, 529, 530)]) {
        let mut points = valid[..size].to_vec();
        points[place] = bad;
        for kernel in Kernel::available() {
            let mut out = vec![[1; 32]; size];
            let verdict = kernel.multiply(&points, Scalars::One(&Scalar::ONE), &mut out);
            assert_eq!(verdict, Err(InvalidPoint), "{} at {place} on {}", hex::encode(bad), kernel.name());
            assert_eq!(out, vec![[0; 32]; size]);
        }
    }
}

/// The choice is made once per process, so this test runs itself again with the variable set.
#[test]
fn the_environment_can_force_the_fallback() {
    if std::env::var("PSI_KERNEL").is_ok_and(|name| name == "portable") {
        return assert_eq!(Kernel::selected().name(), "portable");
    }
    assert_eq!(Kernel::selected(), Kernel::available()[0]);
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        again.arg("the_environment_can_force_the_fallback").env("PSI_KERNEL", "portable").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

/// Checks all four calls on every backend.
fn assert_agreement<const N: usize>(dst: &[u8], inputs: &[[u8; N]], scalars: Scalars<'_>) {
    let uniform: Vec<_> = inputs.iter().map(|input| sodium::expand_message(dst, input)).collect();
    let points: Vec<Element> = inputs.iter().map(|input| sodium::hash_to_group(dst, input)).collect();
    let product = |(index, point)| {
        let scalar: &Scalar = match scalars {
            Scalars::One(scalar) => scalar,
            Scalars::Each(scalars) => scalars.get::<usize>(index).unwrap(),
        };
        sodium::multiply(scalar.as_bytes(), point).unwrap_or(IDENTITY)
    };
    let products: Vec<Element> = points.iter().enumerate().map(product).collect();
    let tags: Vec<_> =
        inputs.iter().zip(&products).map(|(input, product)| sodium::finalize(input, product)).collect();

    for kernel in Kernel::available() {
        let mut out = vec![[1; 32]; inputs.len()];
        kernel.hash_and_multiply(dst, inputs, scalars, &mut out);
        assert_eq!(out, products, "hash_and_multiply on {}", kernel.name());

        out.fill([1; 32]);
        kernel.multiply(&points, scalars, &mut out).unwrap();
        assert_eq!(out, products, "multiply on {}", kernel.name());

        out.fill([1; 32]);
        kernel.map_and_multiply(&uniform, scalars, &mut out);
        assert_eq!(out, products, "map_and_multiply on {}", kernel.name());

        let mut out = vec![[1; 64]; inputs.len()];
        kernel.finalize(inputs, &products, &mut out);
        assert_eq!(out, tags, "finalize on {}", kernel.name());
    }
}

fn scalar() -> impl Strategy<Value = Scalar> {
    prop_oneof![3 => any::<[u8; 32]>().prop_map(Scalar::from_bytes_mod_order), 1 => select(edge_scalars())]
}

/// Small values, powers of two and runs of one digit, with their neighbours and negatives. Each comes
/// doubled too, because the backends multiply by half of a scalar.
fn edge_scalars() -> Vec<Scalar> {
    let small = (0..18u8).map(Scalar::from);
    let runs = [0x77, 0x88, 0x99, 0xff].map(|byte| field_element(byte, byte, byte & 0x0f));
    let powers = [0x01, 0x08, 0x10].map(|top| field_element(0, 0, top));
    let large = runs.into_iter().chain(powers).map(Scalar::from_bytes_mod_order);
    let bases = small.chain(large.flat_map(|k| [k - Scalar::ONE, k, k + Scalar::ONE]));
    bases.flat_map(|k| [k, -k, k + k, -(k + k)]).collect()
}

/// About a quarter of the even values below p are points.
fn encoding() -> impl Strategy<Value = Element> {
    let plausible = any::<Element>().prop_map(|mut bytes| {
        bytes[0] &= 0xfe;
        bytes[31] &= 0x7f;
        bytes
    });
    prop_oneof![
        4 => plausible,
        1 => any::<Element>(),
        1 => any::<u8>().prop_map(|low| field_element(low, 0, 0)),
        1 => any::<u8>().prop_map(|low| field_element(low, 0xff, 0x7f)),
    ]
}

fn field_element(low: u8, middle: u8, top: u8) -> [u8; 32] {
    let mut bytes = [middle; 32];
    bytes[0] = low;
    bytes[31] = top;
    bytes
}

/// p - s, which only the sign check tells from s.
fn negative(s: &Element) -> Element {
    let p = num_bigint::BigUint::from_bytes_le(&field_element(0xed, 0xff, 0x7f));
    (p - num_bigint::BigUint::from_bytes_le(s)).to_bytes_le().try_into().unwrap()
}

fn valid_points(count: usize) -> Vec<Element> {
    (0..count).map(|n| sodium::hash_to_group(DST, &n.to_le_bytes())).collect()
}

fn seeded_scalar(seed: usize) -> Scalar {
    Scalar::from_bytes_mod_order_wide(&sodium::sha512(&[&seed.to_le_bytes()]))
}

fn seeded_inputs<const N: usize>(count: usize) -> Vec<[u8; N]> {
    let digests = (0..count).map(|n| sodium::sha512(&[b"input", &n.to_le_bytes()]));
    digests.map(|digest| std::array::from_fn(|k| digest[k % 64] ^ (k / 64) as u8)).collect()
}
