//! The words that dates are written with.

use crate::key::cell;

/// English, German, French, Spanish, Portuguese, Italian and Dutch, without accents.
const MONTHS: [&[&str]; 12] = [
    &["january", "januari", "janner", "janvier", "enero", "janeiro", "gennaio"],
    &["february", "februari", "fevrier", "febrero", "fevereiro", "febbraio"],
    &["march", "marz", "maerz", "mrz", "mars", "marzo", "marco", "maart", "mrt"],
    &["april", "avril", "abril", "aprile"],
    &["may", "mai", "mayo", "maio", "maggio", "mei"],
    &["june", "juni", "juin", "junio", "junho", "giugno"],
    &["july", "juli", "juillet", "julio", "julho", "luglio"],
    &["august", "aout", "agosto", "augustus"],
    &["september", "septembre", "septiembre", "setiembre", "setembro", "settembre"],
    &["october", "oktober", "octobre", "octubre", "outubro", "ottobre"],
    &["november", "novembre", "noviembre", "novembro"],
    &["december", "dezember", "decembre", "diciembre", "dezembro", "dicembre"],
];

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

const FILLERS: [&str; 17] =
    ["st", "nd", "rd", "th", "er", "º", "of", "the", "at", "de", "del", "年", "月", "日", "년", "월", "일"];

/// The one month whose name begins so in some language.
pub fn month(word: &str) -> Option<i8> {
    let word: String = word.chars().map(unaccented).collect();
    let named = |names: &[&str]| names.iter().any(|name| abbreviates(&word, name));
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| named(names));
    let (month, _) = months.next()?;
    months.next().is_none().then_some(month)
}

/// Whether the word adds nothing to a day, a month and a year.
pub fn is_filler(word: &str) -> bool {
    !cell::is_digits(word)
        && (FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word))
            || WEEKDAYS.iter().any(|weekday| abbreviates(word, weekday)))
}

fn abbreviates(word: &str, name: &str) -> bool {
    word.len() >= 3 && cell::strip_prefix(name, word).is_some()
}

fn unaccented(letter: char) -> char {
    match letter {
        'ä' | 'Ä' => 'a',
        'ç' | 'Ç' => 'c',
        'é' | 'É' => 'e',
        'û' | 'Û' => 'u',
        _ => letter,
    }
}
