//! A Beneš network for any number of positions, and the crossings that make it carry out a permutation.

use crate::crypto::wiped::Wiped;
use crate::{Result, Tick};

const UNDECIDED: u8 = 2;
const STEPS_PER_TICK: usize = 1 << 18;

/// It has a switch between each position whose bit `distance` is clear and the one so far above, if that exists.
#[derive(Clone, Copy)]
pub struct Layer {
    number: usize,
    pub distance: usize,
    pub switches: usize,
}

/// A bit for each switch of each layer, set if it crosses.
pub struct Crossings(Vec<Wiped<u128>>);

/// Their distances are 1, 2, 4, ... and down to 1 again. There are at least two positions.
pub fn layers(positions: usize) -> Vec<Layer> {
    let depth = positions.next_power_of_two().ilog2();
    let distances = (0..depth).chain((0..depth - 1).rev()).map(|power| 1 << power);
    let layer = |(number, distance): (usize, usize)| {
        let switches =
            positions / (2 * distance) * distance + (positions % (2 * distance)).saturating_sub(distance);
        Layer { number, distance, switches }
    };
    distances.enumerate().map(layer).collect()
}

impl Layer {
    pub fn lower_position(self, switch: usize) -> usize {
        2 * switch - (switch & (self.distance - 1))
    }

    fn crossings(self, crosses: impl Fn(usize) -> bool) -> Wiped<u128> {
        let mut bits = Wiped::zeros(self.switches.div_ceil(128));
        for switch in 0..self.switches {
            bits[switch / 128] |= u128::from(crosses(self.lower_position(switch))) << (switch % 128);
        }
        bits
    }
}

impl Crossings {
    /// `destinations` is a permutation: what is at each position is to end there. The time depends on it.
    pub fn route(mut destinations: Wiped<u32>, tick: Tick) -> Result<Self> {
        let layers = layers(destinations.len());
        let (outer, inner) = layers.split_at(layers.len() / 2);
        let mut first_layers = Vec::new();
        let mut last_layers = Vec::new();
        let mut origins = Wiped::zeros(destinations.len());
        for layer in outer {
            for (position, destination) in destinations.iter().enumerate() {
                origins[*destination as usize] = position as u32;
            }
            let sides = choose_sides(&destinations, &origins, layer.distance, tick)?;
            first_layers.push(layer.crossings(|position| sides[position] == 1));
            last_layers.push(layer.crossings(|position| sides[origins[position] as usize] == 1));

            // What is left is a permutation within each side. `origins` serves as room for it.
            for (position, (destination, side)) in destinations.iter().zip(sides.iter()).enumerate() {
                let on_side =
                    |position: usize| (position & !layer.distance) + usize::from(*side) * layer.distance;
                origins[on_side(position)] = on_side(*destination as usize) as u32;
            }
            std::mem::swap(&mut destinations, &mut origins);
        }
        first_layers.push(inner[0].crossings(|position| destinations[position] as usize != position));
        first_layers.extend(last_layers.into_iter().rev());
        Ok(Self(first_layers))
    }

    pub fn of(&self, layer: Layer) -> &[u128] {
        &self.0[layer.number]
    }
}

/// Sends each value through the lower or the upper half of the network, so that two never need one wire.
///
/// Values that share a first switch must part, and so must those that share a last one. That makes chains and
/// circles. A position without a first switch has to stay low, so the chains begin there.
fn choose_sides(destinations: &[u32], origins: &[u32], distance: usize, tick: Tick) -> Result<Wiped<u8>> {
    let count = destinations.len();
    let mut sides = Wiped::from(vec![UNDECIDED; count]);
    let without_switch =
        (count.saturating_sub(distance)..count).filter(|position| position ^ distance >= count);
    let mut steps = 0usize;
    for mut position in without_switch.chain(0..count) {
        while sides.get(position) == Some(&UNDECIDED) {
            sides[position] = 0;
            let Some(rival) = origins.get(destinations[position] as usize ^ distance) else { break };
            sides[*rival as usize] = 1;
            position = *rival as usize ^ distance;
            steps += 1;
            if steps.is_multiple_of(STEPS_PER_TICK) {
                tick()?;
            }
        }
    }
    tick()?;
    Ok(sides)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use rand::seq::SliceRandom;

    use super::*;

    #[test]
    fn every_value_ends_at_its_destination() {
        let mut random = StdRng::seed_from_u64(3);
        let around_powers = (9..=14).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
        for count in (2..=300).chain(around_powers) {
            for _ in 0..3 {
                let mut values: Vec<u32> = (0..count).collect();
                values.shuffle(&mut random);
                let crossings = Crossings::route(values.clone().into(), &|| Ok(())).unwrap();
                for layer in layers(values.len()) {
                    for switch in 0..layer.switches {
                        let lower = layer.lower_position(switch);
                        assert!(lower + layer.distance < values.len());
                        if crossings.of(layer)[switch / 128] >> (switch % 128) & 1 == 1 {
                            values.swap(lower, lower + layer.distance);
                        }
                    }
                }
                assert!(values.into_iter().eq(0..count), "{count} positions");
            }
        }
    }
}
