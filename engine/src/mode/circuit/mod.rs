//! Each side keeps its rows, and a garbled circuit adds up those that meet. A *key* here is a person.

pub mod answer;
pub mod ask;
mod excess;
mod group_names;
mod identifiers;
mod measures;
mod people;
pub mod places;
pub mod publish;
mod published_groups;
mod reporting;
mod stretches;
mod times;
