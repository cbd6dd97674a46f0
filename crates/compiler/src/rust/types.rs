//! Types, with the unification that infers them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::program::{AdtId, TraitId};
use crate::ir;

/// A handle into [`Types`]. Handles from [`Types::canonical`] are equal exactly when their types are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

/// A type's outermost constructor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    Usize,
    Isize,
    F32,
    F64,
    Never,
    Tuple,
    /// An array. Its arguments are the element type and the length.
    Array,
    Slice,
    Reference {
        mutable: bool,
    },
    Adt(AdtId),
    /// `dyn Trait`.
    Object(TraitId),
    /// A closure. Its arguments are the types of its parameters, and then that of its result.
    Closure(usize),
    /// The value of a const generic.
    Number(u64),
    /// A generic parameter or one of its associated types, around the type that it stands for. Only the lookup of
    /// members sees it, since rustc knows such a type by its bounds alone. The number indexes
    /// [`Context::assumptions`](super::context::Context::assumptions).
    Parameter(usize),
}

impl Head {
    pub const PRIMITIVES: [(&str, Self); 13] = [
        ("bool", Self::Bool),
        ("u8", Self::U8),
        ("i8", Self::I8),
        ("u16", Self::U16),
        ("i16", Self::I16),
        ("u32", Self::U32),
        ("i32", Self::I32),
        ("u64", Self::U64),
        ("i64", Self::I64),
        ("usize", Self::Usize),
        ("isize", Self::Isize),
        ("f32", Self::F32),
        ("f64", Self::F64),
    ];

    pub fn primitive(name: &str) -> Option<Self> {
        Self::PRIMITIVES.iter().find(|(known, _)| *known == name).map(|&(_, head)| head)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::Usize)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }

    /// The bits in an integer that is narrower than a word.
    pub fn narrow_bits(self) -> Option<u32> {
        match self {
            Self::U8 | Self::I8 => Some(8),
            Self::U16 | Self::I16 => Some(16),
            _ => None,
        }
    }

    pub fn is_primitive(self) -> bool {
        self.is_integer() || matches!(self, Self::Bool | Self::F32 | Self::F64)
    }

    /// The IR type, for the primitives that are one word.
    pub fn scalar(self) -> Option<ir::Type> {
        match self {
            Self::Bool => Some(ir::Type::Bool),
            Self::U8 | Self::U16 | Self::U32 => Some(ir::Type::U32),
            Self::I8 | Self::I16 | Self::I32 => Some(ir::Type::I32),
            Self::F32 => Some(ir::Type::F32),
            _ => None,
        }
    }
}

/// What an unknown type may turn out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Any,
    Integer,
    Float,
}

impl Class {
    pub fn admits(self, head: Head) -> bool {
        match self {
            Self::Any => true,
            Self::Integer => head.is_integer(),
            Self::Float => matches!(head, Head::F32 | Head::F64),
        }
    }

    /// What rustc makes of such a type when nothing decides it.
    fn fallback(self) -> Head {
        match self {
            Self::Any => Head::Tuple,
            Self::Integer => Head::I32,
            Self::Float => Head::F64,
        }
    }
}

/// A constructor and its arguments.
type Parts = (Head, Rc<[Ty]>);

#[derive(Clone)]
enum Node {
    Unknown { class: Class, bound_to: Option<Ty> },
    Known(Head, Rc<[Ty]>),
}

#[derive(Default)]
pub struct Types {
    nodes: RefCell<Vec<Node>>,
    interned: RefCell<HashMap<Parts, Ty>>,
    /// The unknowns that have been bound, in order, so that a trial can be undone.
    trail: RefCell<Vec<Ty>>,
    /// While this is set, a generic parameter unifies with itself alone, as it does in rustc.
    pub is_rigid: Cell<bool>,
}

impl Types {
    fn add(&self, node: Node) -> Ty {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        Ty(nodes.len() as u32 - 1)
    }

    fn node(&self, ty: Ty) -> Node {
        self.nodes.borrow()[ty.0 as usize].clone()
    }

    pub fn make(&self, head: Head, arguments: &[Ty]) -> Ty {
        let arguments = Rc::<[Ty]>::from(arguments);
        *self
            .interned
            .borrow_mut()
            .entry((head, arguments.clone()))
            .or_insert_with(|| self.add(Node::Known(head, arguments)))
    }

    pub fn simple(&self, head: Head) -> Ty {
        self.make(head, &[])
    }

    pub fn unit(&self) -> Ty {
        self.simple(Head::Tuple)
    }

    pub fn reference(&self, mutable: bool, to: Ty) -> Ty {
        self.make(Head::Reference { mutable }, &[to])
    }

    pub fn unknown(&self) -> Ty {
        self.unknown_of(Class::Any)
    }

    pub fn unknown_of(&self, class: Class) -> Ty {
        self.add(Node::Unknown { class, bound_to: None })
    }

    fn follow(&self, mut ty: Ty) -> Ty {
        while let Node::Unknown { bound_to: Some(next), .. } = self.nodes.borrow()[ty.0 as usize] {
            ty = next;
        }
        ty
    }

    /// Follows bindings, and looks through generic parameters.
    pub fn shallow(&self, ty: Ty) -> Ty {
        let ty = self.follow(ty);
        match self.node(ty) {
            Node::Known(Head::Parameter(_), inner) => self.shallow(inner[0]),
            _ => ty,
        }
    }

    /// The number of the generic parameter that `ty` is, if it is one.
    pub fn parameter(&self, ty: Ty) -> Option<usize> {
        match self.node(self.follow(ty)) {
            Node::Known(Head::Parameter(id), _) => Some(id),
            _ => None,
        }
    }

    pub fn parts(&self, ty: Ty) -> Option<Parts> {
        match self.node(self.shallow(ty)) {
            Node::Known(head, arguments) => Some((head, arguments)),
            Node::Unknown { .. } => None,
        }
    }

    pub fn head(&self, ty: Ty) -> Option<Head> {
        self.parts(ty).map(|(head, _)| head)
    }

    pub fn pointee(&self, ty: Ty) -> Option<Ty> {
        self.parts(ty).and_then(|(head, to)| matches!(head, Head::Reference { .. }).then(|| to[0]))
    }

    pub fn number(&self, ty: Ty) -> Option<u64> {
        match self.head(ty)? {
            Head::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The class of a type that is still unknown.
    pub fn class(&self, ty: Ty) -> Option<Class> {
        match self.node(self.shallow(ty)) {
            Node::Unknown { class, .. } => Some(class),
            Node::Known(..) => None,
        }
    }

    /// Whether it is the type of a literal that nothing has decided yet.
    pub fn is_unknown_number(&self, ty: Ty) -> bool {
        matches!(self.class(ty), Some(Class::Integer | Class::Float))
    }

    pub fn is_primitive(&self, ty: Ty) -> bool {
        self.is_unknown_number(ty) || self.head(ty).is_some_and(Head::is_primitive)
    }

    /// The first part of `ty`, or `ty` itself, that passes `test`.
    pub fn find(&self, ty: Ty, test: &impl Fn(Ty) -> bool) -> Option<Ty> {
        if test(ty) {
            return Some(ty);
        }
        self.parts(ty)?.1.iter().find_map(|&part| self.find(part, test))
    }

    /// The type with nothing left unknown. As in Rust, a literal that nothing decided is an `i32` or an `f64`.
    pub fn canonical(&self, ty: Ty) -> Ty {
        let ty = self.shallow(ty);
        match self.node(ty) {
            Node::Unknown { class, .. } => self.simple(class.fallback()),
            Node::Known(_, arguments) if arguments.is_empty() => ty,
            Node::Known(head, arguments) => {
                self.make(head, &Vec::from_iter(arguments.iter().map(|&argument| self.canonical(argument))))
            }
        }
    }

    /// Makes two types equal, or changes nothing and returns false.
    pub fn unify(&self, a: Ty, b: Ty) -> bool {
        let mark = self.mark();
        let unified = self.unify_parts(a, b);
        if !unified {
            self.undo(mark);
        }
        unified
    }

    fn unify_parts(&self, a: Ty, b: Ty) -> bool {
        let [left, right] =
            [a, b].map(|ty| if self.is_rigid.get() { self.follow(ty) } else { self.shallow(ty) });
        match (self.node(left), self.node(right)) {
            _ if left == right => true,
            // An unknown that is bound to a generic parameter must stay recognisable as one.
            (_, Node::Unknown { class: Class::Any, .. }) if self.parameter(a).is_some() => {
                self.bind(right, a)
            }
            (Node::Unknown { class: Class::Any, .. }, _) => self.bind(left, b),
            (_, Node::Unknown { class: Class::Any, .. }) => self.bind(right, a),
            (Node::Unknown { class, .. }, Node::Unknown { class: other, .. }) => {
                class == other && self.bind(left, b)
            }
            (Node::Unknown { class, .. }, Node::Known(head, _)) => {
                class.admits(head) && self.bind(left, right)
            }
            (Node::Known(head, _), Node::Unknown { class, .. }) => {
                class.admits(head) && self.bind(right, left)
            }
            (Node::Known(left, these), Node::Known(right, those)) => {
                left == right
                    && these.len() == those.len()
                    && these.iter().zip(&*those).all(|(&a, &b)| self.unify_parts(a, b))
            }
        }
    }

    fn set(&self, unknown: Ty, to: Option<Ty>) {
        if let Node::Unknown { bound_to, .. } = &mut self.nodes.borrow_mut()[unknown.0 as usize] {
            *bound_to = to;
        }
    }

    fn bind(&self, unknown: Ty, to: Ty) -> bool {
        if self.find(to, &|part| self.shallow(part) == unknown).is_some() {
            return false;
        }
        self.set(unknown, Some(to));
        self.trail.borrow_mut().push(unknown);
        true
    }

    /// A point that [`Self::undo`] can return to.
    pub fn mark(&self) -> usize {
        self.trail.borrow().len()
    }

    pub fn undo(&self, mark: usize) {
        for unknown in self.trail.borrow_mut().drain(mark..) {
            self.set(unknown, None);
        }
    }
}
