//! Everything public about a version of a dataset.

use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::form::{Contents, Form};
use super::share::{self, MAX_RECORD_BYTES, Records};
use crate::filter::{FPR_RANGE, Filter, Layout, MAX_PART_BITS};
use crate::ipc::Metadata;
use crate::key::{Fallback, KeySpec, Rules};
use crate::policy::{Reveal, Time};
use crate::protocol::aggregate::{Group, Points};
use crate::protocol::circuit::{MAX_IDENTIFIERS, Schema};
use crate::protocol::{Options, PublicKey};
use crate::registry::{Capability, Protocol};
use crate::{Result, Tick, ensure, error};

/// Each blob of a version carries this as schema metadata.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub dataset: String,
    /// Names the secret key: tags of different epochs have nothing in common.
    pub epoch: String,
    pub version: u64,
    pub protocol: String,
    pub kind: String,
    pub parameters: Parameters,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StatedParameters", into = "StatedParameters")]
pub struct Parameters {
    pub reveal: Reveal,
    /// The version of each kind's rules.
    pub rules: Rules,
    pub fallback: Fallback,
    pub form: Form,
    pub fpr: f64,
    pub layout: Layout,
    /// The names of the shared columns.
    pub share: Vec<String>,
    /// Present if answers carry proofs.
    pub public_key: Option<PublicKey>,
    /// Whatever else of the dataset's key its protocol makes public.
    pub setup: Vec<u8>,
    pub keys: u64,
    pub published_at: Time,
}

impl Description {
    pub fn protocol(&self) -> Result<&'static Protocol> {
        Protocol::named(&self.protocol)
    }

    /// How a querier reads its keys for this version.
    pub fn key_spec(&self) -> Result<KeySpec> {
        let spec = KeySpec::of_dataset(&self.kind, &self.parameters.rules)?;
        let fits_schema = self
            .parameters
            .form
            .schema()
            .is_none_or(|schema| schema.alternatives() == spec.alternatives().len());
        ensure!(fits_schema, Malformed, "the dataset's kind and its schema differ in their alternatives");
        self.protocol()?.adapt(spec.with_fallback(self.parameters.fallback)?)
    }

    pub(crate) fn metadata(&self, part: &str) -> Result<Metadata> {
        let parameters = serde_json::to_string(&self.parameters)
            .map_err(|cause| error!(Internal, "cannot write a dataset's parameters: {cause}"))?;
        let pairs = [
            ("part", part.to_owned()),
            ("dataset", self.dataset.clone()),
            ("epoch", self.epoch.clone()),
            ("version", self.version.to_string()),
            ("protocol", self.protocol.clone()),
            ("kind", self.kind.clone()),
            ("parameters", parameters),
        ];
        Ok(pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    pub fn from_metadata(metadata: &Metadata) -> Result<Self> {
        let field = |name: &str| {
            let text = metadata.get(name).filter(|text| !text.contains(char::is_control));
            text.cloned().ok_or_else(|| error!(Malformed, "it names no {name}"))
        };
        let version = field("version")?.parse::<i64>().ok().and_then(|version| version.try_into().ok());
        Ok(Self {
            dataset: field("dataset")?,
            epoch: field("epoch")?,
            version: version.ok_or_else(|| error!(Malformed, "its version is not a number"))?,
            protocol: field("protocol")?,
            kind: field("kind")?,
            parameters: serde_json::from_str(&field("parameters")?).map_err(|_| {
                error!(
                    Malformed,
                    "its parameters are not those that this release knows; upgrade the extension"
                )
            })?,
        })
    }
}

impl Parameters {
    /// What a protocol needs to know of the version.
    pub fn options<'a>(&'a self, tick: Tick<'a>) -> Options<'a> {
        Options {
            reveal: self.reveal,
            verifiable: self.public_key.is_some(),
            public_key: self.public_key,
            setup: Some(&self.setup[..]).filter(|setup| !setup.is_empty()),
            may_add_blinds: true,
            tick,
        }
    }

    /// The kind of filter that the version has, or that a querier is to make of it.
    pub fn filter(&self) -> Result<&'static dyn Filter> {
        match self.form {
            Form::Filter { filter, .. } | Form::Cells { filter, .. } | Form::Points { filter, .. } => {
                Ok(filter)
            }
            Form::Nothing | Form::Reply(_) | Form::Circuit(_) | Form::Foreign(_) => {
                Err(error!(Internal, "this version has no filter of ours"))
            }
        }
    }

    /// How many parts the filter has. They come before the list's parts in a manifest.
    pub fn filter_parts(&self) -> usize {
        if let Form::Filter { .. } | Form::Cells { .. } = self.form { self.layout.parts() } else { 0 }
    }

    /// The size of an entry of part `index`, unless that part is the filter's.
    pub fn entry_bytes(&self, index: usize) -> Option<usize> {
        let list = self.form.list().filter(|_| index >= self.filter_parts())?;
        Some(list.entry_bytes)
    }

    /// Whether the grant admits only queries that report their matches.
    pub fn is_mutual(&self) -> bool {
        self.form.cells().is_some_and(|cells| cells.mutual)
    }

    pub fn groups(&self) -> &[Group] {
        self.form.points().map_or(&[], |points| &points.groups)
    }

    /// The name of each part, in the manifest's order.
    pub fn part_names(&self) -> impl Iterator<Item = String> {
        let filter = ("filter", self.filter_parts());
        let list = self.form.list().map(|list| (list.name, 1 << list.part_bits));
        let runs = [filter].into_iter().chain(list);
        runs.flat_map(|(name, parts)| (0..parts).map(move |index| format!("{name}-{index:05}")))
    }

    /// Refuses parameters from a peer that this release cannot work with.
    pub(super) fn check(&self, protocol: &str) -> Result<()> {
        let unknown =
            |what| error!(Malformed, "its {what} is unknown to this release; upgrade the extension");
        let protocol = Protocol::named(protocol).map_err(|_| unknown("protocol"))?;
        if let Form::Foreign(_) = self.form {
            return Err(unknown("kind of filter"));
        }
        let is_possible = self.layout.part_bits <= MAX_PART_BITS
            && self.layout.capacity / 4 <= self.keys
            && FPR_RANGE.contains(&self.fpr)
            && self.form_suits(protocol)
            && self.options_suit(protocol);
        ensure!(is_possible, Malformed, "its layout is impossible");
        ensure!(share::are_few(&self.share), Malformed, "the names of its shared columns are too long");
        Ok(())
    }

    fn form_suits(&self, protocol: &Protocol) -> bool {
        if let Some(one_off) = protocol.one_off() {
            let is_narrow =
                self.form.reply_records().is_some_and(|records| records.width as usize <= MAX_RECORD_BYTES);
            return (self.form == Form::Nothing || is_narrow) && self.keys <= one_off.max_keys();
        }
        if protocol.is_circuit() {
            return self.form.schema().is_some_and(Schema::is_possible)
                && (1..=MAX_IDENTIFIERS).contains(&self.keys);
        }
        let lists_points = self.reveal == Reveal::Aggregate || protocol.remask().is_some();
        match &self.form {
            Form::Filter { filter, records } => {
                !lists_points
                    && filter.accepts(&self.layout)
                    && records.is_none_or(|records| records.is_possible())
            }
            Form::Cells { filter, cells } => {
                !lists_points && filter.accepts(&self.layout) && cells.is_possible(self.keys)
            }
            Form::Points { filter, points } => {
                lists_points && filter.accepts(&self.layout) && points.is_possible(self.keys)
            }
            Form::Nothing | Form::Reply(_) | Form::Circuit(_) | Form::Foreign(_) => false,
        }
    }

    fn options_suit(&self, protocol: &Protocol) -> bool {
        let may = |capability| self.reveal == Reveal::Matches && protocol.can(capability);
        let shares = !self.share.is_empty() || self.is_mutual();
        let form = &self.form;
        let has_records =
            form.records().is_some() || form.cells().is_some() || form.reply_records().is_some();
        protocol.reveals.contains(&self.reveal)
            && shares == has_records
            && (!self.is_mutual() || self.public_key.is_some())
            && (!shares || may(Capability::SharedColumns))
            && (self.public_key.is_none() || may(Capability::Proofs))
    }
}

/// [`Parameters`] as JSON states them. A reader must not guess, so a parameter that it does not know is refused.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StatedParameters {
    reveal: Reveal,
    rules: Rules,
    /// Left out where it is the default, so that only the datasets that need it are refused by earlier releases.
    #[serde(default, skip_serializing_if = "Fallback::is_always")]
    fallback: Fallback,
    filter: String,
    fpr: f64,
    layout: Layout,
    share: Vec<String>,
    records: Option<Records>,
    points: Option<Points>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<Box<Schema>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cells: Option<Cells>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply_width: Option<u32>,
    public_key: Option<PublicKey>,
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    setup: Vec<u8>,
    keys: u64,
    published_at: Time,
}

impl TryFrom<StatedParameters> for Parameters {
    type Error = &'static str;

    fn try_from(stated: StatedParameters) -> std::result::Result<Self, Self::Error> {
        let StatedParameters { records, points, schema, cells, reply_width, .. } = stated;
        let form = Form::from_fields(stated.filter, Contents { records, points, schema, cells, reply_width });
        Ok(Self {
            reveal: stated.reveal,
            rules: stated.rules,
            fallback: stated.fallback,
            form: form.ok_or("the filter and the other contents contradict one another")?,
            fpr: stated.fpr,
            layout: stated.layout,
            share: stated.share,
            public_key: stated.public_key,
            setup: stated.setup,
            keys: stated.keys,
            published_at: stated.published_at,
        })
    }
}

impl From<Parameters> for StatedParameters {
    fn from(parameters: Parameters) -> Self {
        Self {
            reveal: parameters.reveal,
            rules: parameters.rules,
            fallback: parameters.fallback,
            filter: parameters.form.filter_name().to_owned(),
            fpr: parameters.fpr,
            layout: parameters.layout,
            share: parameters.share,
            records: parameters.form.records(),
            points: parameters.form.points().cloned(),
            schema: parameters.form.schema().cloned().map(Box::new),
            cells: parameters.form.cells(),
            reply_width: parameters.form.reply_records().map(|records| records.width),
            public_key: parameters.public_key,
            setup: parameters.setup,
            keys: parameters.keys,
            published_at: parameters.published_at,
        }
    }
}
