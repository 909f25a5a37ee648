//! Looks for secrets in the kernel's running time, by the method of dudect (Reparaz, Balasch and
//! Verbauwhede, 2017): a call is timed on a fixed secret and on random ones, in random order, and
//! Welch's t compares the two. `docs/kernel.md` tells what that can and cannot show.
//!
//! It exits with 1 if a call leaks or a leaky control goes unnoticed. An argument sets the seconds that
//! the whole run may take.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use curve25519_dalek::constants::RISTRETTO_BASEPOINT_COMPRESSED;
use curve25519_dalek::traits::VartimeMultiscalarMul;
use psi_kernel::band::{WINDOW_BYTES, picked_sum};
use psi_kernel::cipher::{Cipher, Wide};
use psi_kernel::{Element, FixedBase, Kernel, RistrettoPoint, Scalar, Scalars, invert_all};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const DEFAULT_SECONDS: u64 = 110;

/// Items in a call: enough to fill the lanes of any backend.
const ITEMS: usize = 8;

/// Calls whose secrets are laid out together, before any of them is timed.
const ROUND: usize = 64;

/// A test runs past its time to get this many samples, so that a busy machine cannot make it pass.
const MIN_SAMPLES: usize = 2048;

/// Interruptions add a long tail that hides small differences, so each test is repeated on these
/// shares of the fastest samples.
const CROPS: [f64; 9] = [0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.99, 1.0];

/// Chance alone passes this about once in a million comparisons, and a run makes a few hundred.
const THRESHOLD: f64 = 5.0;

const DST: &[u8] = b"psi-kernel timing";

/// Everything that a call may read.
#[derive(Clone, Copy)]
struct Secrets {
    scalars: [Scalar; ITEMS],
    inputs: [[u8; 32]; ITEMS],
    uniform: [[u8; 64]; ITEMS],
    points: [Element; ITEMS],
}

/// What the fixed class fixes. The rest is random in both classes.
#[derive(Clone, Copy, Debug)]
enum Fixed {
    Keys,
    Inputs,
}

struct Test {
    name: String,
    fixed: Fixed,
    leaky: bool,
    call: Box<dyn Fn(&Secrets)>,
}

struct Sample {
    fixed: bool,
    nanoseconds: f64,
}

fn main() -> ExitCode {
    let Ok(seconds) = std::env::args().nth(1).map_or(Ok(DEFAULT_SECONDS), |text| text.parse()) else {
        eprintln!("the only argument is a whole number of seconds");
        return ExitCode::from(2);
    };
    let tests: Vec<Test> = Kernel::available().into_iter().flat_map(tests_of).chain(other_tests()).collect();
    let share = Duration::from_secs(seconds) / tests.len() as u32;
    let mut source = Source::new();
    let mut failures = 0;
    println!(
        "{:<42}{:<8}{:>9}{:>11}{:>9}{:>12}",
        "call", "fixed", "samples", "median ns", "max |t|", "detects ns"
    );
    for test in &tests {
        let mut samples = measure(test, &mut source, share);
        samples.sort_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
        let (t, detects) = compare(&samples);
        let verdict = match (test.leaky, t > THRESHOLD) {
            (false, false) => "ok",
            (true, true) => "ok: detected",
            (false, true) => "FAILED: leaks",
            (true, false) => "FAILED: not detected",
        };
        failures += usize::from(test.leaky != (t > THRESHOLD));
        let name = &test.name;
        let fixed = format!("{:?}", test.fixed).to_lowercase();
        let count = samples.len();
        let median = samples[samples.len() / 2].nanoseconds;
        println!("{name:<42}{fixed:<8}{count:>9}{median:>11}{t:>9.1}{detects:>12.1}  {verdict}");
    }
    println!("{failures} of {} tests failed", tests.len());
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn tests_of(kernel: Kernel) -> Vec<Test> {
    type Call = fn(Kernel, &Secrets, &mut [Element]);
    let both = &[Fixed::Keys, Fixed::Inputs][..];
    let calls: [(&str, &[Fixed], Call); 6] = [
        ("hash_and_multiply, one scalar", both, |kernel, secrets, out| {
            kernel.hash_and_multiply(DST, &secrets.inputs, Scalars::One(&secrets.scalars[0]), out)
        }),
        ("hash_and_multiply, one each", &[Fixed::Keys], |kernel, secrets, out| {
            kernel.hash_and_multiply(DST, &secrets.inputs, Scalars::Each(&secrets.scalars), out)
        }),
        ("map_and_multiply, one scalar", both, |kernel, secrets, out| {
            kernel.map_and_multiply(&secrets.uniform, Scalars::One(&secrets.scalars[0]), out)
        }),
        ("multiply, one each", both, |kernel, secrets, out| {
            kernel.multiply(&secrets.points, Scalars::Each(&secrets.scalars), out).expect("valid points")
        }),
        ("multiply_generator", &[Fixed::Keys], |kernel, secrets, out| {
            kernel.multiply_generator(&secrets.scalars, out)
        }),
        ("finalize", &[Fixed::Inputs], |kernel, secrets, _| {
            kernel.finalize(&secrets.inputs, &secrets.points, black_box(&mut [[0; 64]; ITEMS]))
        }),
    ];
    let variants =
        calls.into_iter().flat_map(|(name, fixed, call)| fixed.iter().map(move |f| (name, *f, call)));
    let test = |(name, fixed, call): (&str, Fixed, Call)| Test {
        name: format!("{} {name}", kernel.name()),
        fixed,
        leaky: false,
        call: Box::new(move |secrets| call(kernel, secrets, black_box(&mut [[0; 32]; ITEMS]))),
    };
    variants.map(test).chain(additive_tests_of(kernel)).collect()
}

/// With fixed inputs, every point is the base itself.
fn additive_tests_of(kernel: Kernel) -> Vec<Test> {
    type Call = fn(&FixedBase, &Secrets, &mut [Element]);
    let calls: [(&str, &[Fixed], Call); 3] = [
        ("hash_and_add", &[Fixed::Keys, Fixed::Inputs], |base, secrets, out| {
            base.hash_and_add(DST, &secrets.inputs, &secrets.scalars, out)
        }),
        ("add", &[Fixed::Keys], |base, secrets, out| {
            base.add(&secrets.points, &secrets.scalars, out).expect("valid points")
        }),
        ("add, giving the identity", &[Fixed::Inputs], |base, secrets, out| {
            base.add(&secrets.points, &[-Scalar::ONE; ITEMS], out).expect("valid points")
        }),
    ];
    let mut tests = Vec::new();
    for (name, fixed, call) in calls {
        for fixed in fixed {
            let base = FixedBase::new(kernel, &RISTRETTO_BASEPOINT_COMPRESSED.0).expect("a valid point");
            tests.push(Test {
                name: format!("{} {name}", kernel.name()),
                fixed: *fixed,
                leaky: false,
                call: Box::new(move |secrets| call(&base, secrets, black_box(&mut [[0; 32]; ITEMS]))),
            });
        }
    }
    tests
}

/// The calls that take no kernel, and a control for each thing that a test may fix.
fn other_tests() -> [Test; 5] {
    let test = |name: &str, fixed, leaky, call: fn(&Secrets)| Test {
        name: name.to_owned(),
        fixed,
        leaky,
        call: Box::new(call),
    };
    [
        test("invert_all", Fixed::Keys, false, |secrets| invert_all(black_box(&mut { secrets.scalars }))),
        test("picked_sum of a band", Fixed::Inputs, false, |secrets| {
            for input in &secrets.inputs {
                let band = std::array::from_fn(|at| u64::from_le_bytes(input.as_chunks().0[at]));
                black_box(picked_sum(black_box(&[0x5a; WINDOW_BYTES]), band));
            }
        }),
        test("a cipher's hash of labels", Fixed::Inputs, false, |secrets| {
            let labels = Wide::from_bytes(&secrets.inputs.as_flattened().as_chunks().0[0]);
            Cipher::new(&secrets.inputs[0].as_chunks().0[0]).hash(
                &labels,
                0,
                black_box(&mut [Wide::ZERO; 8]),
            );
        }),
        test("control: variable-time multiplication", Fixed::Keys, true, |secrets| {
            let point = RistrettoPoint::from_uniform_bytes(&secrets.uniform[0]);
            black_box(RistrettoPoint::vartime_multiscalar_mul(&secrets.scalars[..1], [point]));
        }),
        // A leak of a few percent of a real call, which shows that the machine is quiet enough to find one.
        test("control: a map more for an odd input", Fixed::Inputs, true, |secrets| {
            let scalar = Scalars::One(&secrets.scalars[0]);
            let out = &mut [[0; 32]; ITEMS];
            Kernel::selected().hash_and_multiply(DST, &secrets.inputs, scalar, black_box(out));
            if secrets.inputs[0][0] % 2 == 1 {
                black_box(RistrettoPoint::from_uniform_bytes(&secrets.uniform[0]));
            }
        }),
    ]
}

/// Both classes take the same path through this, from the same kind of place in memory.
fn measure(test: &Test, source: &mut Source, share: Duration) -> Vec<Sample> {
    let mut round = || -> Vec<Sample> {
        let classes: [bool; ROUND] = source.rng.random();
        let secrets = classes.map(|fixed| source.secrets(fixed.then_some(test.fixed)));
        let times = secrets.each_ref().map(|secrets| {
            let start = Instant::now();
            (test.call)(black_box(secrets));
            start.elapsed()
        });
        let sample = |(fixed, time): (bool, Duration)| Sample { fixed, nanoseconds: time.as_nanos() as f64 };
        classes.into_iter().zip(times).map(sample).collect()
    };
    // The first round builds tables and warms caches.
    round();
    let start = Instant::now();
    let mut samples = Vec::new();
    while samples.len() < MIN_SAMPLES || start.elapsed() < share {
        samples.extend(round());
    }
    samples
}

/// Over all crops of the sorted samples: the largest |t|, and the smallest difference of means that
/// would have reached the threshold.
fn compare(sorted: &[Sample]) -> (f64, f64) {
    let mut largest = 0f64;
    let mut detects = f64::INFINITY;
    for crop in CROPS {
        // Cropping by value keeps or drops equal times together.
        let limit = sorted[((sorted.len() - 1) as f64 * crop) as usize].nanoseconds;
        let kept = &sorted[..sorted.partition_point(|sample| sample.nanoseconds <= limit)];
        let [Some(fixed), Some(random)] = [true, false].map(|class| mean_and_its_variance(kept, class))
        else {
            continue;
        };
        let error = (fixed.1 + random.1).sqrt();
        if error > 0.0 {
            largest = largest.max((fixed.0 - random.0).abs() / error);
            detects = detects.min(THRESHOLD * error);
        }
    }
    (largest, detects)
}

/// `None` if the class has too few samples for t to be near normal. A leak that empties a class from
/// one crop shows in a wider one.
fn mean_and_its_variance(samples: &[Sample], fixed: bool) -> Option<(f64, f64)> {
    let times = || samples.iter().filter(|sample| sample.fixed == fixed).map(|sample| sample.nanoseconds);
    let count = times().count() as f64;
    let mean = times().sum::<f64>() / count;
    let variance = times().map(|time| (time - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (count >= 100.0).then_some((mean, variance / count))
}

/// Random secrets. Scalars and points come from pools, as making them takes longer than some calls.
struct Source {
    rng: StdRng,
    scalars: Vec<Scalar>,
    points: Vec<Element>,
}

impl Source {
    const POOL: usize = 4096;

    fn new() -> Self {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut rng = StdRng::seed_from_u64(now.as_nanos() as u64);
        let mut pool = || -> Vec<Scalar> {
            (0..Self::POOL).map(|_| Scalar::from_bytes_mod_order_wide(&rng.random())).collect()
        };
        let scalars = pool();
        let mut points = vec![[0; 32]; Self::POOL];
        Kernel::selected().multiply_generator(&pool(), &mut points);
        Source { rng, scalars, points }
    }

    fn secrets(&mut self, fixed: Option<Fixed>) -> Secrets {
        let random = Secrets {
            scalars: std::array::from_fn(|_| self.scalars[self.rng.random_range(..Self::POOL)]),
            inputs: self.rng.random(),
            uniform: self.rng.random(),
            points: std::array::from_fn(|_| self.points[self.rng.random_range(..Self::POOL)]),
        };
        match fixed {
            None => random,
            // The backends multiply by half of a scalar, so this leaves every digit zero but the last.
            Some(Fixed::Keys) => Secrets { scalars: [Scalar::from(2u8); ITEMS], ..random },
            Some(Fixed::Inputs) => Secrets {
                inputs: [[0; 32]; ITEMS],
                uniform: [[0; 64]; ITEMS],
                points: [RISTRETTO_BASEPOINT_COMPRESSED.0; ITEMS],
                ..random
            },
        }
    }
}
