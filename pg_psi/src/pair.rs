//! `psi.pair_encrypt(id, name, encoding)` and its like, row by row.

use psi_engine::pair::{Cipher, Encoding, PairFunction};
use psi_engine::{Database, Result, error};

use crate::api::session::command;
use crate::store::Tables;
use crate::{key_copies, settings};

/// What one place in a statement keeps between its rows.
pub struct State {
    operation: Option<PairFunction>,
    cipher: Option<Cipher>,
    /// When the key was last used. PL/pgSQL keeps this state between statements, which may replace the key.
    command: u32,
}

impl State {
    pub fn new(function: &str) -> Self {
        Self {
            operation: PairFunction::ALL.into_iter().find(|operation| operation.name() == function),
            cipher: None,
            command: 0,
        }
    }

    pub fn apply(&mut self, arguments: &[Option<String>]) -> Result<String> {
        let (Some(operation), [Some(id), Some(name), rest @ ..]) = (self.operation, arguments) else {
            return Err(error!(Internal, "a PAIR function is not declared as it should be"));
        };
        // Until the extension is updated, the functions are declared without an encoding.
        let encoding =
            rest.iter().flatten().next().map_or(Ok(Encoding::Base64), |name| Encoding::named(name))?;
        let cipher =
            match self.cipher.take().filter(|cipher| cipher.name == *name && self.command == command()) {
                Some(cipher) => cipher,
                None => open(name)?,
            };
        self.command = command();
        Ok(self.cipher.insert(cipher).apply(operation, &[id.as_bytes()], encoding)?.concat())
    }
}

fn open(name: &str) -> Result<Cipher> {
    let db = Database { store: std::sync::Arc::new(Tables::InCall), settings: settings::current() };
    // The master key may have to be fetched from a copy.
    Cipher::open(&db, name).or_else(|_| {
        if settings::given_key_file().is_none() {
            key_copies::merge()?;
        }
        Cipher::open(&db, name)
    })
}
