//! Expressions.

use std::rc::Rc;

use naga::{AddressSpace, Expression, Handle, Literal, TypeInner};
use raywarp_compiler::ir::{Access, MemoryKind, Op, Value};

use super::maths::{Maths, Operand};
use super::{Frame, Importer, Item, Mode, Place, Root, Shape};
use crate::error::Result;
use crate::visit::Expr;

/// A constant array of more words than this is indexed in memory.
const MAX_INLINE_WORDS: u32 = 8;

impl Importer<'_> {
    /// Evaluates an expression here.
    pub(super) fn emit(&mut self, handle: Expr, function: &naga::Function) -> Result<()> {
        self.locate(function.expressions.get_span(handle))?;
        let item = self.evaluate(handle)?;
        if let (Item::Value(value), Some(name)) = (&item, function.named_expressions.get(&handle)) {
            let shape = self.shape_of(handle);
            self.name(value, name, &shape);
        }
        self.frame.items.insert(handle, item);
        Ok(())
    }

    /// What an expression stands for: a value, a pointer or a texture.
    pub(super) fn item(&mut self, handle: Expr) -> Result<Item> {
        let item = self.lazy_item(handle)?;
        let ty = self.type_of(handle).inner_with(&self.shader.module().types);
        let is_handle = matches!(
            ty,
            TypeInner::Image { .. }
                | TypeInner::Sampler { .. }
                | TypeInner::BindingArray { .. }
                | TypeInner::AccelerationStructure { .. }
        );
        match item {
            Item::Place(place) if ty.pointer_space().is_none() && !is_handle => {
                self.load(&place).map(Item::Value)
            }
            _ => Ok(item),
        }
    }

    /// What an expression stands for that no statement evaluates, which is a constant or a variable.
    fn lazy_item(&mut self, handle: Expr) -> Result<Item> {
        if let Some(item) = self.frame.items.get(&handle) {
            return Ok(item.clone());
        }
        let item = self.evaluate(handle)?;
        self.frame.items.insert(handle, item.clone());
        Ok(item)
    }

    pub(super) fn value(&mut self, handle: Expr) -> Result<Rc<[Value]>> {
        match self.lazy_item(handle)? {
            Item::Value(value) => Ok(value),
            Item::Place(place) => self.load(&place),
        }
    }

    pub(super) fn place(&mut self, handle: Expr) -> Result<Place> {
        Ok(match self.lazy_item(handle)? {
            Item::Place(place) => place,
            Item::Value(value) => {
                let shape = self.shape_of(handle);
                self.variable("", Root::Values(value), shape)
            }
        })
    }

    fn type_of(&self, handle: Expr) -> &naga::proc::TypeResolution {
        self.frame.info.map_or_else(|| &self.shader.info[handle], |info| &info[handle].ty)
    }

    pub(super) fn shape_of(&mut self, handle: Expr) -> Rc<Shape> {
        let ty = self.type_of(handle).clone();
        self.resolve(&ty)
    }

    /// The value of one of the module's own expressions.
    pub fn global_value(&mut self, handle: Expr) -> Result<Rc<[Value]>> {
        let outer =
            std::mem::replace(&mut self.frame, Frame::new(&self.shader.module().global_expressions, None));
        let value = self.value(handle);
        self.frame = outer;
        value
    }

    /// The value that one of the module's own expressions has with the overrides as they are set.
    pub fn global_constant(&mut self, handle: Expr) -> Result<Option<u32>> {
        let mode = std::mem::replace(&mut self.mode, Mode::Run);
        let value = self.global_value(handle);
        self.mode = mode;
        Ok(value?[0].constant())
    }

    /// The value of an override, in a shader that runs by itself.
    pub(super) fn overridden(&mut self, handle: Handle<naga::Override>) -> Result<Value> {
        let declared = &self.shader.module().overrides[handle];
        let value = match (self.overrides.get(&handle), declared.init) {
            (Some(&value), _) => value,
            (None, Some(init)) if !self.is_embedded() => self.global_value(init)?[0],
            _ => {
                let name = declared.name.as_deref().unwrap_or_default();
                let help = format!("give it one with --set {name}=VALUE");
                return Err(self.shader.error(self.span, format!("`{name}` has no value"), Some(&help)));
            }
        };
        self.overrides.insert(handle, value);
        Ok(value)
    }

    fn evaluate(&mut self, handle: Expr) -> Result<Item> {
        let (expressions, module) = (self.frame.expressions, self.shader.module());
        let value = match expressions[handle] {
            Expression::FunctionArgument(position) => {
                return Ok(self.frame.arguments[position as usize].clone());
            }
            Expression::LocalVariable(local) => {
                return Ok(Item::Place(self.frame.locals[local.index()].clone()));
            }
            Expression::GlobalVariable(global) => return self.global(global).map(Item::Place),
            Expression::Constant(constant) => return self.constant(constant),
            Expression::Override(declared) if self.is_embedded() => {
                let root = Root::Foreign {
                    origin: expressions[handle].clone(),
                    is_pointer: false,
                    is_constant: true,
                };
                let shape = self.shape(module.overrides[declared].ty);
                return Ok(Item::Place(self.variable("", root, shape)));
            }
            Expression::Override(declared) => Rc::from([self.overridden(declared)?]),
            Expression::Access { base, index } => {
                let index = self.value(index)?[0];
                return self.access(base, index);
            }
            Expression::AccessIndex { base, index } => return self.access(base, Value::u32(index)),
            Expression::Load { pointer } => {
                let place = self.place(pointer)?;
                self.load(&place)?
            }
            Expression::ArrayLength(array) if !self.is_embedded() => {
                let place = self.place(array)?;
                // A buffer that was not given fails here.
                self.address(&place, Access::Read)?;
                Rc::from([Value::u32(self.length(&place).unwrap_or(0))])
            }
            Expression::ImageQuery { .. } | Expression::ImageSample { .. } | Expression::ImageLoad { .. }
                if !self.is_embedded() =>
            {
                self.read_image(handle)?
            }
            Expression::ArrayLength(_) | Expression::ImageQuery { .. } | Expression::ImageSample { .. } => {
                self.foreign_expression(handle, "a texture", true)?
            }
            Expression::ImageLoad { .. } => self.foreign_expression(handle, "a texture", false)?,
            _ => self.compute(handle)?,
        };
        Ok(Item::Value(value))
    }

    /// An expression that is a function of its operands' values.
    fn compute(&mut self, handle: Expr) -> Result<Rc<[Value]>> {
        let (expression, shape) = (&self.frame.expressions[handle], self.shape_of(handle));
        let types = self.types(&shape)?;
        let mut operands = Vec::new();
        for &mut operand in crate::visit::operands(&mut expression.clone()).unwrap_or_default() {
            let columns = match self.type_of(operand).inner_with(&self.shader.module().types) {
                TypeInner::Matrix { columns, .. } => Some(*columns as usize),
                _ => None,
            };
            operands.push(Operand { scalars: self.value(operand)?, columns });
        }

        let maths = Maths::new(&mut self.code, self.frame.is_precise);
        let value = match *expression {
            Expression::Literal(literal) => {
                let bits = match literal {
                    Literal::F32(value) => value.to_bits(),
                    Literal::U32(value) => value,
                    Literal::I32(value) => value as u32,
                    other => u32::from(other == Literal::Bool(true)),
                };
                vec![Value::Const(types[0], bits)]
            }
            Expression::ZeroValue(_) => return self.zeros(&shape),
            Expression::Compose { .. } => {
                operands.iter().flat_map(|operand| operand.scalars.iter().copied()).collect()
            }
            Expression::Splat { .. } => vec![operands[0].scalars[0]; types.len()],
            Expression::Swizzle { pattern, .. } => pattern[..types.len()]
                .iter()
                .map(|&component| operands[0].scalars[component as usize])
                .collect(),
            Expression::Unary { op, .. } => {
                let op = if op == naga::UnaryOperator::Negate { Op::Neg } else { Op::Not };
                maths.each(&operands, |scalars| maths.op(op, scalars))
            }
            Expression::Binary { op, .. } => maths.binary(op, &operands),
            Expression::Select { .. } => maths.each(&operands, |scalars| maths.op(Op::Select, scalars)),
            Expression::Relational { fun, .. } => maths.relational(fun, &operands),
            Expression::Math { fun, .. } => maths.function(fun, &operands),
            Expression::As { .. } if self.shader.origin == crate::unit::Origin::Wgsl => {
                maths.each(&operands, |scalars| maths.convert(types[0], maths.within(types[0], scalars[0])))
            }
            Expression::As { .. } => maths.each(&operands, |scalars| maths.convert(types[0], scalars[0])),
            Expression::Bitcast { .. } => {
                maths.each(&operands, |scalars| maths.bitcast(types[0], scalars[0]))
            }
            _ => return self.foreign_expression(handle, "this operation", false),
        };
        Ok(value.into())
    }

    fn access(&mut self, base: Expr, index: Value) -> Result<Item> {
        let (is_value, whole) = (matches!(self.lazy_item(base)?, Item::Value(_)), self.place(base)?);
        let part = self.step(&whole, index);
        if is_value { self.load(&part).map(Item::Value) } else { Ok(Item::Place(part)) }
    }

    fn global(&mut self, handle: Handle<naga::GlobalVariable>) -> Result<Place> {
        if let Some(place) = self.globals.get(&handle) {
            return Ok(place.clone());
        }
        let global = &self.shader.module().global_variables[handle];
        if !self.is_embedded() {
            return Err(self.unsupported("this kind of resource"));
        }
        let root = Root::Foreign {
            origin: Expression::GlobalVariable(handle),
            is_pointer: global.space != AddressSpace::Handle,
            is_constant: self.shader.is_constant(handle),
        };
        let shape = self.shape(global.ty);
        let place = self.variable("", root, shape);
        self.globals.insert(handle, place.clone());
        Ok(place)
    }

    fn constant(&mut self, handle: Handle<naga::Constant>) -> Result<Item> {
        let constant = &self.shader.module().constants[handle];
        let (name, shape) = (constant.name.as_deref().unwrap_or_default(), self.shape(constant.ty));
        let is_table = shape.has_array && shape.words > MAX_INLINE_WORDS && self.frame.info.is_some();
        let item = match self.constants.get(&handle) {
            Some(item @ Item::Value(_)) if !is_table => return Ok(item.clone()),
            Some(item @ Item::Place(_)) if is_table => return Ok(item.clone()),
            _ if !is_table => Item::Value(self.global_value(constant.init)?),
            _ if self.is_embedded() => {
                let root = Root::Foreign {
                    origin: Expression::Constant(handle),
                    is_pointer: false,
                    is_constant: true,
                };
                Item::Place(self.variable(name, root, shape))
            }
            _ => {
                let words =
                    self.global_value(constant.init)?.iter().filter_map(|word| word.constant()).collect();
                let memory = self.memory(name, MemoryKind::Constant(words));
                Item::Place(self.variable(name, Root::Dense { memory, cycle: None }, shape))
            }
        };
        self.constants.insert(handle, item.clone());
        Ok(item)
    }
}
