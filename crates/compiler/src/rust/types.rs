//! Types, with the unification that infers them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::program::AdtId;
use crate::ir;

/// A handle into [`Types`]. Handles from [`Types::canonical`] are equal exactly when their types are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

/// A type's outermost constructor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Bool,
    U32,
    I32,
    Usize,
    U64,
    F32,
    Never,
    Tuple,
    /// Of an element and a length.
    Array,
    Slice,
    Reference {
        mutable: bool,
    },
    Adt(AdtId),
    /// Of its parameters, then its result.
    Closure(usize),
    /// The value of a const generic.
    Number(u64),
    /// A generic parameter, around the type that it stands for. Only method lookup sees it, since there a
    /// parameter has its bounds' methods and not the inherent ones.
    Parameter,
}

impl Head {
    pub const PRIMITIVES: [(&str, Self); 6] = [
        ("bool", Self::Bool),
        ("u32", Self::U32),
        ("i32", Self::I32),
        ("usize", Self::Usize),
        ("u64", Self::U64),
        ("f32", Self::F32),
    ];

    pub fn primitive(name: &str) -> Option<Self> {
        Self::PRIMITIVES.iter().find(|(known, _)| *known == name).map(|&(_, head)| head)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::U32 | Self::I32 | Self::Usize | Self::U64)
    }

    pub fn is_primitive(self) -> bool {
        self.is_integer() || matches!(self, Self::Bool | Self::F32)
    }

    /// The IR type, for the primitives that are one word.
    pub fn scalar(self) -> Option<ir::Type> {
        match self {
            Self::Bool => Some(ir::Type::Bool),
            Self::U32 | Self::Usize => Some(ir::Type::U32),
            Self::I32 => Some(ir::Type::I32),
            Self::F32 => Some(ir::Type::F32),
            _ => None,
        }
    }
}

/// A constructor and its arguments.
type Parts = (Head, Rc<[Ty]>);

#[derive(Clone)]
enum Node {
    Unknown { integer: bool, bound_to: Option<Ty> },
    Known(Head, Rc<[Ty]>),
}

#[derive(Default)]
pub struct Types {
    nodes: RefCell<Vec<Node>>,
    interned: RefCell<HashMap<Parts, Ty>>,
    /// The unknowns that have been bound, in order, so that a trial can be undone.
    trail: RefCell<Vec<Ty>>,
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
        self.add(Node::Unknown { integer: false, bound_to: None })
    }

    /// The type of an integer literal with no suffix.
    pub fn unknown_integer(&self) -> Ty {
        self.add(Node::Unknown { integer: true, bound_to: None })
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
            Node::Known(Head::Parameter, inner) => self.shallow(inner[0]),
            _ => ty,
        }
    }

    pub fn is_parameter(&self, ty: Ty) -> bool {
        matches!(self.node(self.follow(ty)), Node::Known(Head::Parameter, _))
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

    pub fn is_unknown_integer(&self, ty: Ty) -> bool {
        matches!(self.node(self.shallow(ty)), Node::Unknown { integer: true, .. })
    }

    pub fn is_primitive(&self, ty: Ty) -> bool {
        self.is_unknown_integer(ty) || self.head(ty).is_some_and(Head::is_primitive)
    }

    /// The type with nothing left unknown: as in Rust, an integer that nothing decided is an `i32`.
    pub fn canonical(&self, ty: Ty) -> Ty {
        let ty = self.shallow(ty);
        match self.node(ty) {
            Node::Unknown { integer: true, .. } => self.simple(Head::I32),
            Node::Unknown { .. } => self.unit(),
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
        let (left, right) = (self.shallow(a), self.shallow(b));
        match (self.node(left), self.node(right)) {
            _ if left == right => true,
            (Node::Unknown { integer: false, .. }, _) => self.bind(left, b),
            (_, Node::Unknown { integer: false, .. }) => self.bind(right, a),
            (Node::Unknown { .. }, Node::Unknown { .. }) => self.bind(left, b),
            (Node::Unknown { .. }, Node::Known(head, _)) => head.is_integer() && self.bind(left, right),
            (Node::Known(head, _), Node::Unknown { .. }) => head.is_integer() && self.bind(right, left),
            (Node::Known(left, these), Node::Known(right, those)) => {
                left == right
                    && these.len() == those.len()
                    && these.iter().zip(&*those).all(|(&a, &b)| self.unify_parts(a, b))
            }
        }
    }

    fn contains(&self, ty: Ty, unknown: Ty) -> bool {
        self.shallow(ty) == unknown
            || self
                .parts(ty)
                .is_some_and(|(_, arguments)| arguments.iter().any(|&part| self.contains(part, unknown)))
    }

    fn set(&self, unknown: Ty, to: Option<Ty>) {
        if let Node::Unknown { bound_to, .. } = &mut self.nodes.borrow_mut()[unknown.0 as usize] {
            *bound_to = to;
        }
    }

    fn bind(&self, unknown: Ty, to: Ty) -> bool {
        if self.contains(to, unknown) {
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
