//! Calls glslang's C interface. Its Rust wrapper gives no SPIR-V for a recursive shader, which glslang itself does.

use std::ffi::{CStr, CString, c_char};

use glslang::limits::{DEFAULT_LIMITS, ResourceLimits};
use glslang_sys as sys;
use naga::ShaderStage;

use super::{Compiled, Request};

/// Starts each line in which the linker reports a recursive call.
const RECURSION: &str = "Recursion detected";

static LIMITS: ResourceLimits = DEFAULT_LIMITS;

/// A shader of glslang's, and perhaps the program that it is linked into.
struct Handles {
    input: sys::glslang_input_t,
    shader: *mut sys::glslang_shader_t,
    program: *mut sys::glslang_program_t,
    /// What `input` points to.
    code: CString,
}

impl Handles {
    fn new(text: &str, request: Request) -> Result<Box<Self>, String> {
        use sys::{glslang_target_client_version_t as Vulkan, glslang_target_language_version_t as SpirV};
        glslang::Compiler::acquire().ok_or("ERROR: glslang could not start")?;
        let code = CString::new(text).map_err(|_| "ERROR: the text has a null character")?;
        let (client_version, target_language_version) = match request.vulkan {
            1 => (Vulkan::Vulkan1_1, SpirV::SPIRV1_3),
            2 => (Vulkan::Vulkan1_2, SpirV::SPIRV1_5),
            _ => (Vulkan::Vulkan1_3, SpirV::SPIRV1_6),
        };
        let input = sys::glslang_input_t {
            language: sys::glslang_source_t::GLSL,
            stage: match request.stage {
                ShaderStage::Vertex => sys::glslang_stage_t::Vertex,
                ShaderStage::Fragment => sys::glslang_stage_t::Fragment,
                _ => sys::glslang_stage_t::Compute,
            },
            client: sys::glslang_client_t::Vulkan,
            client_version,
            target_language: sys::glslang_target_language_t::SPIRV,
            target_language_version,
            code: code.as_ptr(),
            default_version: 450,
            default_profile: sys::glslang_profile_t::None,
            force_default_version_and_profile: 0,
            forward_compatible: 0,
            messages: sys::glslang_messages_t::SPV_RULES | sys::glslang_messages_t::VULKAN_RULES,
            // `ResourceLimits` is `repr(transparent)` over this type.
            resource: (&raw const LIMITS).cast(),
            callbacks: sys::glsl_include_callbacks_t {
                include_system: None,
                include_local: None,
                free_include_result: None,
            },
            callbacks_ctx: std::ptr::null_mut(),
        };
        // glslang keeps the address of `input.code`, so the input must not move.
        let mut handles =
            Box::new(Self { input, shader: std::ptr::null_mut(), program: std::ptr::null_mut(), code });
        // SAFETY: glslang has started, and the input and its text outlive the shader, which `drop` deletes first.
        handles.shader = unsafe { sys::glslang_shader_create(&handles.input) };
        Ok(handles)
    }

    /// The SPIR-V of the program, which must have been linked with no error but recursion.
    fn generate(&self, has_lines: bool) -> Vec<u32> {
        // SAFETY: the options are flags and optional strings, for which zeros mean false and none. The program has a
        // shader of this stage, and `get` writes as many words as `get_size` says.
        unsafe {
            let mut options = sys::glslang_spv_options_t {
                generate_debug_info: has_lines,
                disable_optimizer: true,
                ..std::mem::zeroed()
            };
            sys::glslang_program_SPIRV_generate_with_options(self.program, self.input.stage, &mut options);
            let mut words = vec![0; sys::glslang_program_SPIRV_get_size(self.program)];
            sys::glslang_program_SPIRV_get(self.program, words.as_mut_ptr());
            words
        }
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: each handle is null, which glslang ignores, or is owned by this value alone. A program goes before
        // its shaders, whose memory it uses.
        unsafe {
            sys::glslang_program_delete(self.program);
            sys::glslang_shader_delete(self.shader);
        }
    }
}

/// Copies one of glslang's strings.
///
/// # Safety
/// `text` must point to a string that ends in a null character.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller promises it.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// The text after glslang's preprocessor, which must include no file.
pub(super) fn preprocess(text: &str, request: Request) -> Option<String> {
    let handles = Handles::new(text, request).ok()?;
    // SAFETY: the shader is alive, was made from this input, and owns the string that it returns.
    unsafe {
        let succeeded = sys::glslang_shader_preprocess(handles.shader, &handles.input) != 0;
        succeeded.then(|| string(sys::glslang_shader_get_preprocessed_code(handles.shader)))
    }
}

/// Compiles text that has been preprocessed. The error is glslang's log.
pub(super) fn compile(text: &str, request: Request) -> Result<Compiled, String> {
    use sys::glslang_shader_options_t as Options;
    let mut handles = Handles::new(text, request)?;
    let block = request.loose_block.and_then(|name| CString::new(name).ok());
    let shader = handles.shader;
    // SAFETY: the shader and the program are alive until `handles` is dropped. glslang copies the strings that it is
    // given here, and those that it returns belong to the shader or the program.
    let is_recursive = unsafe {
        if let Some(block) = &block {
            let options =
                Options::VULKAN_RULES_RELAXED | Options::AUTO_MAP_BINDINGS | Options::AUTO_MAP_LOCATIONS;
            sys::glslang_shader_set_options(shader, options.0);
            sys::glslang_shader_set_default_uniform_block_name(shader, block.as_ptr());
        }
        sys::glslang_shader_set_preprocessed_code(shader, handles.code.as_ptr());
        if sys::glslang_shader_parse(shader, &handles.input) == 0 {
            return Err(string(sys::glslang_shader_get_info_log(shader)));
        }
        handles.program = sys::glslang_program_create();
        sys::glslang_program_add_shader(handles.program, shader);
        sys::glslang_program_link(handles.program, handles.input.messages.0);
        if block.is_some() {
            sys::glslang_program_map_io(handles.program);
        }
        let log = string(sys::glslang_program_get_info_log(handles.program));
        if let Some(line) = log.lines().find(|line| line.contains("ERROR:") && !line.contains(RECURSION)) {
            return Err(line.to_owned());
        }
        sys::glslang_program_set_source_file(handles.program, handles.input.stage, c"shader".as_ptr());
        log.contains(RECURSION)
    };
    Ok(Compiled { words: handles.generate(false), with_lines: handles.generate(true), is_recursive })
}
