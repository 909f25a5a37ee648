//! Against messages that the package made.

use serde_json::Value;

use super::*;

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap()).unwrap()
}

#[test]
fn every_message_is_the_packages_to_the_byte() {
    let Some(text) = shared_vectors("openmined.json") else { return };
    let vectors: Value = serde_json::from_str(&text).unwrap();
    let [mut server, mut client] = ["server_key", "client_key"]
        .map(|key| Exponent::of(&bytes(&vectors[key]).into_iter().rev().collect::<Vec<_>>()));
    let cases = vectors["cases"].as_array().unwrap();
    let mut refused = 0;
    assert!(cases.len() >= 7);
    for case in cases {
        let [members, asked] = ["server_inputs", "client_inputs"].map(|side| {
            case[side].as_array().unwrap().iter().map(|input| item(&bytes(input))).collect::<Vec<_>>()
        });
        let masked = server.mask(&members).unwrap();
        let name = &case["name"];
        let setups = case["setup"].as_object().unwrap();
        for (kind, expected) in setups {
            let filter = kind.replace("gcs", "golomb");
            let query_keys = case["num_client_inputs"].as_u64().unwrap();
            let Ok(shape) =
                Shape::plan(&filter, members.len() as u64, query_keys, case["fpr"].as_f64().unwrap())
            else {
                // The package overflows here. We read what it then writes, and never write that.
                assert!(
                    matches!(Setup::decode(&bytes(expected)).unwrap(), Setup::Golomb { range, .. } if range == 1 << 63)
                );
                refused += 1;
                continue;
            };
            let mut builder = Builder::new(shape);
            masked.iter().for_each(|tag| builder.push(&tag.wide_point()));
            assert_eq!(hex::encode(builder.finish()), hex::encode(bytes(expected)), "{name}, {kind}");
        }

        for (mode, reveals_matches) in [("psi", true), ("psic", false)] {
            let blinded = client.blind(0, &asked).unwrap();
            let request = Request { reveals_matches, points: blinded.as_chunks().0.to_vec() };
            assert_eq!(request.encode(), bytes(&case[mode]["request"]), "{name}");
            assert_eq!(Request::decode(&request.encode()).unwrap(), request);
            let mut answer = match asked.len() {
                0 => Vec::new(),
                keys => server
                    .evaluate(&mut Permit::for_tests(keys as u64), &blinded)
                    .unwrap()
                    .as_chunks()
                    .0
                    .to_vec(),
            };
            if !reveals_matches {
                answer.sort();
            }
            assert_eq!(Response(answer).encode(), bytes(&case[mode]["response"]), "{name}");

            let Response(answer) = Response::decode(&bytes(&case[mode]["response"])).unwrap();
            let points = client.inverse().times(&answer).unwrap();
            for (kind, setup) in setups {
                let found = Setup::decode(&bytes(setup)).unwrap().lookup(&points);
                let found: Vec<_> =
                    (0u64..).zip(found).filter_map(|(at, found)| found.then_some(at)).collect();
                // With a raw set-up the package misses a key asked more often than it is held. We find it.
                let like = if name == "duplicates" && kind == "raw" { "gcs" } else { kind };
                match &case[mode]["result"][like] {
                    Value::Array(expected) => {
                        let mut expected: Vec<_> = expected.iter().map(|at| at.as_u64().unwrap()).collect();
                        expected.sort();
                        assert_eq!(found, expected, "{name}, {kind}");
                    }
                    count => assert_eq!(Some(found.len() as u64), count.as_u64(), "{name}, {kind}"),
                }
            }
        }
    }
    assert!(refused <= 1);
}

#[test]
fn no_alteration_of_a_message_panics() {
    let points = Exponent::of(&[7]).times_hashes(&[item(b"a"), item(b"b")]).unwrap();
    let setups = ["raw", "golomb", "bloom"].map(|filter| {
        let mut builder = Builder::new(Shape::plan(filter, 2, 2, 1e-6).unwrap());
        builder.push(&points[0]);
        builder.finish()
    });
    for setup in &setups {
        assert_eq!(Setup::decode(setup).unwrap().lookup(&points), [true, false]);
        assert!(Setup::decode(&setup[..setup.len() - 1]).is_err());
        assert!(Request::decode(setup).is_err() && Response::decode(setup).is_err());
        for (at, byte) in
            (0..setup.len()).flat_map(|at| [0, 1, 0x3f, 0x7f, 0x80, 0xff].map(|byte| (at, byte)))
        {
            let mut altered = setup.clone();
            altered[at] = byte;
            _ = Setup::decode(&altered).map(|setup| (setup.keys(), setup.lookup(&points)));
            _ = (Request::decode(&altered), Response::decode(&altered));
        }
    }
    assert!(Setup::decode(&[]).is_err());
}

/// A file of outside test data, which lies beside the repository.
fn shared_vectors(name: &str) -> Option<String> {
    use std::io::Write;
    let text =
        std::fs::read_to_string(format!("{}/../../shared/vectors/{name}", env!("CARGO_MANIFEST_DIR"))).ok();
    if text.is_none() {
        // Written past the test harness, which would hide it.
        _ = writeln!(std::io::stderr(), "SKIPPED: a test of {name}, as ../shared/vectors is absent");
    }
    text
}
