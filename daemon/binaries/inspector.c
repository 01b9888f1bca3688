#include "daemon/binaries/inspector.h"

struct error *inspector_nonsense(void)
{
	struct error *error =
		error_new(ERROR_FAILED,
			  "The process that reads ELF files gave an answer that makes no sense.");

	error->number = READER_CHOKED;
	return error_hint(error, "The file is probably corrupt.");
}

static struct build_id checked(const struct build_id *id)
{
	return build_id_from(id->bytes, MIN(id->size, BUILD_ID_MAX));
}

struct error *inspector_identify(const struct target_file *file, uint8_t wanted,
				 struct file_identity *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct message question = target_file_request(file, INSPECT_IDENTITY);

	question.body = (struct buffer){.data = (char *)&wanted, .size = sizeof(wanted)};
	TRY(target_file_ask(file, &question, &answer));
	if (answer.size != sizeof(*ret))
		return inspector_nonsense();
	memcpy(ret, answer.data, sizeof(*ret));
	ret->id = checked(&ret->id);
	ret->content_id = checked(&ret->content_id);
	ret->debug_link[NAME_MAX] = '\0';
	return NULL;
}
