//! The roots of lowering: a kernel's entry point, and a constant.

use std::sync::atomic::AtomicU32;

use super::object::unknown_object;
use super::place::{Leaf, Leaves, Place, Root};
use super::{Frame, Lowerer, Shared, reached};
use crate::interpreter::Interpreter;
use crate::ir::{self, Access, MemoryKind, Type, Value};
use crate::rust::Input;
use crate::rust::context::{Context, Instance, Member};
use crate::rust::error::Result;
use crate::rust::program::ItemId;
use crate::rust::typed::Pattern;
use crate::rust::types::{Head, Ty};

/// What is compiled into a kernel: the parts of an [`Entry`](crate::rust::Entry) that no parameter has taken yet.
pub struct Specialisation<'a> {
    pub constants: std::slice::Iter<'a, u32>,
    pub types: std::slice::Iter<'a, Ty>,
}

/// Hands out a launch's words in the order of `raywarp_kernel::host::Arguments`.
struct Inputs<'a> {
    uniforms: u32,
    /// The names of the parameter and the fields that lead to the present value.
    path: Vec<String>,
    described: Vec<Input>,
    /// The build-time check has none. A `Spec` is then a uniform, so that all its uses are lowered.
    specialisation: Option<Specialisation<'a>>,
}

impl Inputs<'_> {
    /// The words of a value of the type that Rust calls `ty`.
    fn value(&mut self, ty: String, words: u32) -> Vec<Value> {
        self.described.push(Input { path: self.path.join("."), ty, word: self.uniforms });
        (0..words).map(|_| self.uniform()).collect()
    }

    /// The length of a buffer.
    fn length(&mut self) -> Value {
        self.within("len", |inputs| inputs.value("u32".to_owned(), 1)[0])
    }

    fn within<T>(&mut self, name: &str, take: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(name.to_owned());
        let taken = take(self);
        self.path.pop();
        taken
    }

    fn uniform(&mut self) -> Value {
        self.uniforms += 1;
        Value::Uniform(Type::U32, self.uniforms - 1)
    }

    fn constant(&mut self) -> Option<Value> {
        match &mut self.specialisation {
            Some(given) => given.constants.next().copied().map(Value::u32),
            None => Some(self.uniform()),
        }
    }
}

/// Compiles a `#[kernel]` function and all that it calls.
pub fn lower_entry(
    cx: &Context,
    id: ItemId,
    specialisation: Option<Specialisation>,
) -> Result<(ir::Module, Vec<Input>)> {
    let item = &cx.program.items[id.0];
    let shared = Shared {
        cx,
        layouts: Default::default(),
        constants: Default::default(),
        overloads: Default::default(),
    };
    let mut lowerer = Lowerer::new(&shared, item.span);
    let mut inputs = Inputs { uniforms: 0, path: Vec::new(), described: Vec::new(), specialisation };
    let given = inputs.specialisation.iter_mut().flat_map(|given| &mut given.types);
    let generics = Vec::from_iter(given.take(item.code.generics.parameters.len()).copied());
    let body = lowerer.body(&Instance { member: Member { via: None, item: id }, generics })?;
    let thread = lowerer.thread_index();
    let mut arguments = vec![vec![Leaf::Word(thread)]];
    for (pattern, ty) in body.parameters.iter().skip(1) {
        let name = match pattern {
            Pattern::Bind { local, .. } => cx.locals.borrow()[local.0].name.to_string(),
            _ => String::new(),
        };
        arguments.push(
            inputs
                .within(&name, |inputs| lowerer.parameter(cx.types.canonical(*ty), &name, thread, inputs))?,
        );
    }
    lowerer.function_body(&body, arguments)?;
    lowerer.clear_workgroup_memories(thread)?;
    Ok((lowerer.finish(&item.name, inputs.uniforms), inputs.described))
}

impl Lowerer<'_> {
    fn thread_index(&mut self) -> Value {
        let thread = self.code.function.register(Type::U32);
        self.code.function.parameters.push(thread);
        Value::Reg(thread)
    }

    /// The element of a new buffer at `index`.
    fn buffer(&mut self, name: &str, access: Access, element: Ty, index: Value) -> Result<Place> {
        let stride = self.layout(element)?.words;
        let memory = self.add_memory(name, MemoryKind::Buffer { access, element_words: stride });
        Ok(Place { index, stride, ..Place::new(Root::Memory(memory), element, access == Access::Own) })
    }

    fn slice(&mut self, name: &str, element: Ty, inputs: &mut Inputs) -> Result<Leaves> {
        let access = self.shared.cell_access(element).unwrap_or(Access::Read);
        let first = self.buffer(name, access, element, Value::u32(0))?;
        let ty = self.cx.types.make(Head::Slice, &[element]);
        let packed = self.shared.packed_bits(element).map(|_| Value::u32(0));
        Ok(Place { ty, length: Some(inputs.length()), packed, ..first }.borrowed(false))
    }

    fn parameter(&mut self, ty: Ty, name: &str, thread: Value, inputs: &mut Inputs) -> Result<Leaves> {
        let Some((Head::Reference { mutable }, to)) = self.cx.types.parts(ty) else {
            return self.bindings(ty, name, inputs);
        };
        match self.shared.elements(to[0]) {
            // Neighbouring threads own parts of one word, which they change atomically.
            _ if mutable && self.shared.packed_bits(to[0]).is_some() => {
                inputs.length();
                let first = self.buffer(name, Access::Atomic, to[0], Value::u32(0))?;
                Ok(Place { packed: Some(thread), ..first }.borrowed(true))
            }
            _ if mutable => {
                inputs.length();
                Ok(self.buffer(name, Access::Own, to[0], thread)?.borrowed(true))
            }
            _ if self.cx.is_builtin(to[0], "Workgroup") => self.workgroup_parameter(to[0], thread),
            Some((element, None)) => self.slice(name, element, inputs),
            _ => {
                let value = self.bindings(to[0], name, inputs)?;
                Ok(self.hold(value, to[0], false, name)?.borrowed(false))
            }
        }
    }

    /// A value that implements `Bindings`.
    fn bindings(&mut self, ty: Ty, name: &str, inputs: &mut Inputs) -> Result<Leaves> {
        let (cx, layout) = (self.cx, self.layout(ty)?);
        if let Some((_, element)) = cx.types.parts(ty).filter(|_| cx.is_builtin(ty, "Table")) {
            return self.slice(name, element[0], inputs);
        }
        if cx.is_builtin(ty, "Dyn") || cx.is_builtin(ty, "DynList") {
            return match &mut inputs.specialisation {
                None => Ok(unknown_object(cx.peeled(layout.variants[0][0].ty))),
                Some(_) if cx.is_builtin(ty, "Dyn") => self.object(name, inputs),
                Some(given) => {
                    self.object_list(given.constants.next().map_or(0, |&length| length), name, inputs)
                }
            };
        }
        if ["Native", "Accelerator", "Texture", "Texture3d", "StorageTexture"]
            .iter()
            .any(|name| cx.is_builtin(ty, name))
        {
            // A texture's size follows its buffer and its kind.
            let fields = layout.variants[0].iter().zip(["data", "kind", "size"]);
            let fields = fields
                .map(|(field, part)| inputs.within(part, |inputs| self.bindings(field.ty, name, inputs)));
            return Ok(fields.collect::<Result<Vec<_>>>()?.concat());
        }
        if cx.is_builtin(ty, "Spec") {
            let words = (0..layout.words).map(|_| inputs.constant()).collect::<Option<_>>();
            return self.value_of_words(
                words.ok_or_else(|| self.error("the launch has too few specialisation constants"))?,
                ty,
            );
        }
        let Some(id) = cx.adt(ty).filter(|_| cx.is_user_type(ty) && !layout.is_enum) else {
            return self.value_of_words(inputs.value(cx.show(ty), layout.words), ty);
        };
        if self.require_derive(ty, "Bindings").is_err() {
            self.require_derive(ty, "Data")?;
        }
        let fields = layout.variants[0].iter().zip(&cx.program.adts[id.0].variants[0].fields);
        Ok(fields
            .map(|(field, (name, _))| inputs.within(name, |inputs| self.bindings(field.ty, name, inputs)))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// A reference to the next trait object, whose own bindings follow in place.
    fn object(&mut self, name: &str, inputs: &mut Inputs) -> Result<Leaves> {
        let ty = inputs.specialisation.as_mut().and_then(|given| given.types.next());
        let &ty = ty.ok_or_else(|| self.error("the launch has too few trait objects"))?;
        self.has_objects = true;
        let value = self.bindings(ty, name, inputs)?;
        Ok(self.hold(value, ty, false, name)?.borrowed(false))
    }

    /// A reference to a tuple of references to the next `length` trait objects.
    fn object_list(&mut self, length: u32, name: &str, inputs: &mut Inputs) -> Result<Leaves> {
        let items = (0..length).map(|_| self.object(name, inputs)).collect::<Result<Vec<_>>>()?.concat();
        let types = &self.cx.types;
        let tuple = types.make(Head::Tuple, &vec![types.reference(false, types.unit()); items.len()]);
        Ok(self.hold(items, tuple, false, name)?.borrowed(false))
    }

    /// The value of a constant that holds no reference.
    pub(super) fn constant(&mut self, instance: &Instance, ty: Ty) -> Result<Leaves> {
        let known = self.shared.constants.borrow().get(instance).cloned();
        let words = known.map_or_else(|| self.evaluate_constant(instance, ty), Ok)?;
        self.shared.constants.borrow_mut().entry(instance.clone()).or_insert_with(|| words.clone());
        self.value_of_words(words, ty)
    }

    /// Lowers a constant as a kernel of its own. If folding leaves work over, the interpreter does it.
    fn evaluate_constant(&self, instance: &Instance, ty: Ty) -> Result<Vec<Value>> {
        let mut lowerer = Lowerer { active: self.active.clone(), ..Lowerer::new(self.shared, self.span) };
        let activation = (instance.clone(), Vec::new());
        if self.active.contains(&activation) {
            return Err(self.error("this constant is defined by itself"));
        }
        lowerer.active.push(activation);
        let thread = lowerer.thread_index();
        let output = lowerer.buffer("", Access::Own, ty, thread)?;
        let value = reached(lowerer.inline(&*self.body(instance)?, Frame::default(), Vec::new()))?;
        let words = lowerer.words(&value.ok_or_else(|| self.error("this constant has no value"))?, ty)?;
        if words.iter().all(|word| word.constant().is_some()) {
            return Ok(words);
        }
        let cells = Vec::from_iter(words.iter().map(|_| AtomicU32::new(0)));
        lowerer.store(&output, 0, words)?;
        let run = Interpreter::new(&lowerer.finish("constant", 0), &[], &[&cells]).run(0..1);
        run.map_err(|fault| self.error(format!("this constant cannot be evaluated: {fault}")))?;
        Ok(cells.into_iter().map(|cell| Value::u32(cell.into_inner())).collect())
    }
}
