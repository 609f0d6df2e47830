//! Estimates of what a pattern will cost, made before the work is done, because the regex engine cannot be interrupted.

use regex_syntax::ast::{self, Ast, ClassSet, ClassSetItem, Flag};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{Class, Hir, HirKind};

/// The number of Unicode code points.
const ALL_CHARACTERS: u64 = char::MAX as u64 + 1;
/// Each `\p{…}` is built from tables, which takes up to a third of a millisecond.
const MAX_PROPERTIES: usize = 256;
/// To ignore case, the parser visits every character of a class. This many take about 0.15 s, and are enough for one
/// class of all characters, such as `[\s\S]`, in each of a watch's patterns.
const MAX_FOLDED_CHARACTERS: u64 = 20_000_000;

/// The work of expanding the character classes of some patterns. The engine's own size limit applies only after it.
#[derive(Default)]
pub struct ClassCost {
    properties: usize,
    folded_characters: u64,
}

impl ClassCost {
    /// Counts one more pattern, and fails as soon as the total is past a limit.
    pub fn add(&mut self, pattern: &Ast) -> Result<(), String> {
        self.visit(pattern, &mut false)
    }

    fn visit(&mut self, pattern: &Ast, ignores_case: &mut bool) -> Result<(), String> {
        let with = |flags: &ast::Flags, current| flags.flag_state(Flag::CaseInsensitive).unwrap_or(current);
        match pattern {
            Ast::Flags(set) => *ignores_case = with(&set.flags, *ignores_case),
            // A flag that is set inside a group ends with the group.
            Ast::Group(group) => {
                self.visit(&group.ast, &mut group.flags().map_or(*ignores_case, |flags| with(flags, *ignores_case)))?;
            }
            Ast::Repetition(repetition) => self.visit(&repetition.ast, ignores_case)?,
            Ast::Concat(concat) => concat.asts.iter().try_for_each(|part| self.visit(part, ignores_case))?,
            Ast::Alternation(either) => either.asts.iter().try_for_each(|part| self.visit(part, ignores_case))?,
            Ast::ClassUnicode(class) => drop(self.property(class, *ignores_case)?),
            Ast::ClassBracketed(class) => drop(self.bracketed(class, *ignores_case)?),
            Ast::Empty(_) | Ast::Literal(_) | Ast::Dot(_) | Ast::Assertion(_) | Ast::ClassPerl(_) => {}
        }
        Ok(())
    }

    // Each of these methods returns an upper bound on the number of characters in its class.

    fn property(&mut self, class: &ast::ClassUnicode, ignores_case: bool) -> Result<u64, String> {
        self.properties += 1;
        if self.properties > MAX_PROPERTIES {
            return Err(format!(
                "use at most {MAX_PROPERTIES} `\\p{{…}}` classes in all; a count in {{…}} repeats one"
            ));
        }
        if !ignores_case {
            return Ok(ALL_CHARACTERS);
        }
        let size = class_size(&Ast::class_unicode(class.clone()));
        // Case is folded before a class is negated.
        self.fold(if class.is_negated() { ALL_CHARACTERS - size } else { size }, ignores_case).map(|()| size)
    }

    fn bracketed(&mut self, class: &ast::ClassBracketed, ignores_case: bool) -> Result<u64, String> {
        let size = self.set(&class.kind, ignores_case)?;
        self.fold(size, ignores_case).map(|()| if class.negated { ALL_CHARACTERS } else { size })
    }

    fn set(&mut self, set: &ClassSet, ignores_case: bool) -> Result<u64, String> {
        match set {
            ClassSet::Item(item) => self.item(item, ignores_case),
            ClassSet::BinaryOp(operation) => {
                let both = self.set(&operation.lhs, ignores_case)? + self.set(&operation.rhs, ignores_case)?;
                self.fold(both, ignores_case).map(|()| both.min(ALL_CHARACTERS))
            }
        }
    }

    fn item(&mut self, item: &ClassSetItem, ignores_case: bool) -> Result<u64, String> {
        Ok(match item {
            ClassSetItem::Empty(_) | ClassSetItem::Literal(_) => 1,
            ClassSetItem::Range(range) => u64::from(range.end.c) - u64::from(range.start.c) + 1,
            ClassSetItem::Ascii(class) if class.negated => ALL_CHARACTERS,
            ClassSetItem::Ascii(_) => 128,
            ClassSetItem::Perl(class) if ignores_case => class_size(&Ast::class_perl(class.clone())),
            ClassSetItem::Perl(_) => ALL_CHARACTERS,
            ClassSetItem::Unicode(class) => self.property(class, ignores_case)?,
            ClassSetItem::Bracketed(class) => self.bracketed(class, ignores_case)?,
            ClassSetItem::Union(union) => {
                let sizes = union.items.iter().map(|item| self.item(item, ignores_case));
                sizes.sum::<Result<u64, _>>()?.min(ALL_CHARACTERS)
            }
        })
    }

    fn fold(&mut self, characters: u64, ignores_case: bool) -> Result<(), String> {
        self.folded_characters += if ignores_case { characters } else { 0 };
        if self.folded_characters > MAX_FOLDED_CHARACTERS {
            return Err(format!(
                "`(?i)` applies to classes of more than {} million characters in all; \
                 use `.` for any character, or `(?i:…)` around only the parts that need it",
                MAX_FOLDED_CHARACTERS / 1_000_000
            ));
        }
        Ok(())
    }
}

/// The number of characters in a named class. An unknown name counts as 1, and is refused later with its position.
fn class_size(class: &Ast) -> u64 {
    match Translator::new().translate("", class).map(Hir::into_kind) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.iter().map(|range| range.len() as u64).sum(),
        _ => 1,
    }
}

/// The length of a pattern with its repetitions written out. At worst, each byte of a line costs this many steps.
pub fn expanded_length(pattern: &Hir) -> u64 {
    match pattern.kind() {
        HirKind::Literal(text) => text.0.len() as u64,
        HirKind::Capture(group) => expanded_length(&group.sub),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            expanded_length(&repetition.sub).saturating_add(1).saturating_mul(copies.into())
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(expanded_length).fold(0, u64::saturating_add)
        }
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
    }
}
