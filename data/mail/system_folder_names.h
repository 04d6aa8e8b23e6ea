// The names that providers and mail clients give their own folders, in their interface languages.
// Each list is comma-separated, and is compared without regard to case or spaces.
#pragma once

#include <string_view>

namespace nnsim {

constexpr std::string_view kInboxNames =
    "inbox,posteingang,boîte de réception,bandeja de entrada,safata d'entrada,caixa de entrada,"
    "posta in arrivo,postvak in,inkorg,inkorgen,indbakke,innboks,innhólf,saapuneet,postilaatikko,"
    "odebrane,skrzynka odbiorcza,doručená pošta,beérkező levelek,beérkezett üzenetek,"
    "mesaje primite,gelen kutusu,pristigla pošta,ulazna pošta,prejeto,gautieji,iesūtne,postkast,"
    "εισερχόμενα,входящие,вхідні,входяща поща,примљене,דואר נכנס,البريد الوارد,علبة الوارد,"
    "صندوق ورودی,इनबॉक्स,กล่องจดหมาย,กล่องจดหมายเข้า,hộp thư đến,kotak masuk,peti masuk,受信トレイ,"
    "受信箱,收件箱,收件匣,받은편지함";

// These are system folders at any depth.
constexpr std::string_view kSystemFolderNames =
    // Trash
    "trash,deleted items,deleted messages,recoverable items,papierkorb,gelöscht,gelöschte elemente,"
    "gelöschte objekte,gelöschte nachrichten,corbeille,éléments supprimés,messages supprimés,"
    "papelera,elementos eliminados,elementos borrados,mensajes eliminados,paperera,"
    "elements suprimits,lixeira,lixo,itens excluídos,itens eliminados,itens apagados,"
    "mensagens apagadas,cestino,posta eliminata,elementi eliminati,prullenbak,prullenmand,"
    "verwijderde items,verwijderde berichten,papperskorg,papperskorgen,borttaget,borttagna objekt,"
    "papirkurv,papirkurven,slettet post,slettede elementer,ruslafata,roskakori,poistetut,kosz,"
    "elementy usunięte,koš,kôš,odstraněná pošta,odstraněné položky,odstránené položky,"
    "törölt elemek,coș de gunoi,elemente șterse,çöp kutusu,silinmiş öğeler,silinenler,smeće,otpad,"
    "izbrisane stavke,smetnjak,izbrisano,šiukšliadėžė,šiukšlinė,miskaste,izdzēstie vienumi,"
    "prügikast,kustutatud,κάδος,κάδος απορριμμάτων,διαγραμμένα,корзина,удаленные,кошик,видалені,"
    "кошче,изтрити,отпад,אשפה,פריטים שנמחקו,المهملات,سلة المهملات,العناصر المحذوفة,سطل زباله,"
    "موارد حذف شده,ट्रैश,हटाए गए आइटम,ถังขยะ,รายการที่ถูกลบ,thùng rác,mục đã xóa,sampah,tong sampah,"
    "item terhapus,item dipadam,"
    "ゴミ箱,ごみ箱,削除済みアイテム,已删除,已删除邮件,垃圾桶,废纸篓,回收站,"
    "刪除的郵件,已刪除項目,휴지통,지운 편지함,"
    // Sent
    "sent,sent items,sent mail,sent-mail,sent messages,gesendet,gesendete,gesendete elemente,"
    "gesendete objekte,gesendete nachrichten,envoyé,envoyés,éléments envoyés,messages envoyés,"
    "enviado,enviados,enviadas,elementos enviados,mensajes enviados,enviats,elements enviats,"
    "itens enviados,e-mails enviados,mensagens enviadas,correio enviado,inviata,inviati,"
    "posta inviata,elementi inviati,verzonden,verzonden items,verzonden berichten,skickat,skickade,"
    "skickade objekt,sendt,sendte,sendt post,sendte elementer,sendte mails,sendt e-post,lähetetyt,"
    "lähetetyt viestit,wysłane,elementy wysłane,odeslané,odeslaná pošta,odoslané,odoslaná pošta,"
    "elküldött,elküldött elemek,elküldött levelek,trimise,mesaje trimise,elemente trimise,"
    "gönderilenler,gönderilmiş öğeler,gönderilmiş postalar,poslano,poslane stavke,išsiųsti,"
    "išsiųstieji,nosūtītie,nosūtītie vienumi,saadetud,απεσταλμένα,отправленные,надіслані,изпратени,"
    "послате,נשלח,דואר יוצא,פריטים שנשלחו,المرسلة,البريد المرسل,العناصر المرسلة,ارسال شده,"
    "موارد ارسال شده,भेजे गए,भेजे गए आइटम,ส่งแล้ว,รายการที่ถูกส่ง,đã gửi,thư đã gửi,mục đã gửi,terkirim,"
    "item terkirim,"
    "dihantar,送信済み,送信済みメール,送信済みアイテム,送信済みトレイ,已发送,已发邮件,"
    "已发送邮件,寄件備份,已傳送,보낸편지함,"
    // Drafts
    "drafts,entwürfe,brouillons,borradores,esborranys,rascunhos,bozze,concepten,utkast,kladder,"
    "drög,luonnokset,wersje robocze,kopie robocze,koncepty,piszkozatok,ciorne,schițe,"
    "mesaje nefinalizate,taslaklar,skice,osnutki,juodraščiai,melnraksti,mustandid,πρόχειρα,"
    "черновики,чернетки,чернови,недовршене,טיוטות,مسودات,المسودات,پیش نویس ها,ड्राफ़्ट,ร่างจดหมาย,"
    "แบบร่าง,ฉบับร่าง,thư nháp,bản thảo,下書き,草稿,草稿箱,草稿匣,임시보관함,"
    // Outbox
    "outbox,unsent messages,postausgang,boîte d'envoi,bandeja de salida,caixa de saída,"
    "posta in uscita,postvak uit,utkorg,utkorgen,udbakke,utboks,lähtevät,skrzynka nadawcza,"
    "pošta k odeslání,postázandó üzenetek,giden kutusu,εξερχόμενα,исходящие,вихідні,علبة الصادر,"
    "送信トレイ,发件箱,寄件匣,보낼 편지함,"
    // All Mail
    "all mail,alle nachrichten,alle e-mails,tous les messages,todos los mensajes,todo el correo,"
    "tots els missatges,todos os e-mails,todo o correio,tutti i messaggi,tutta la posta,"
    "alle e-mail,alle berichten,alla mail,all e-post,alle mails,kaikki viestit,všechny zprávy,"
    "všetky správy,összes levél,toate mesajele,tüm postalar,όλα τα μηνύματα,вся почта,уся пошта,"
    "כל הדואר,كل البريد,tất cả thư,semua email,すべてのメール,所有邮件,所有郵件,전체보관함,"
    // Exchange's logs
    "sync issues,synchronisierungsprobleme,problèmes de synchronisation,"
    "problemas de sincronización,conversation history,verlauf der unterhaltung,"
    "historique des conversations,historial de conversaciones";

// These are system folders at the top of an account, and ordinary words further down.
constexpr std::string_view kTopLevelFolderNames =
    "bin,deleted,draft,entwurf,brouillon,borrador,rascunho,bozza,draf,eliminados,excluídos,"
    "supprimés,verwijderd,usunięte,robocze,çöp,coș,kuka,templates,vorlagen,шаблоны,"
    "snoozed,zurückgestellt,pospuestos,adiados,posticipati,gesnoozed,отложенные,スヌーズ中,"
    "scheduled,all scheduled,запланированные";

// Message states, which Google Takeout and Proton Mail Bridge present as top-level folders.
constexpr std::string_view kStatusLabelNames =
    // Opened
    "opened,geöffnet,ouvert,ouverts,abierto,abiertos,obert,oberts,aberto,abertos,aberta,abertas,"
    "aperto,aperti,geopend,öppnat,öppnad,öppnade,åbnet,åpnet,avattu,avatut,otwarte,otevřeno,"
    "otevřené,otvorené,megnyitva,megnyitott,deschise,açıldı,açılmış,otvoreno,odprto,atidaryta,"
    "atvērts,avatud,ανοιγμένα,открытые,открыто,просмотренные,відкриті,відкрито,отворени,נפתח,"
    "تم فتحها,مفتوحة,खोले गए,เปิดแล้ว,đã mở,dibuka,開封済み,已打开,已開啟,열림,열어본 메일,"
    // Unread
    "unread,ungelesen,non lu,non lus,no leído,no leídos,no llegits,não lido,não lidos,não lida,"
    "não lidas,da leggere,non letto,non letti,ongelezen,oläst,olästa,ulæst,ulæste,ulest,uleste,"
    "lukematon,lukemattomat,nieprzeczytane,nepřečtené,neprečítané,olvasatlan,necitite,okunmamış,"
    "okunmadı,nepročitano,neprebrano,neskaityti,nelasīti,lugemata,μη αναγνωσμένα,непрочитанные,"
    "непрочитані,непрочетени,לא נקרא,غير مقروءة,अपठित,ยังไม่อ่าน,chưa đọc,belum dibaca,未読,未读,未讀,"
    "읽지 않음,"
    // Archived
    "archiviert,archivé,archivés,archivado,archivados,arxivat,arxivats,arquivado,arquivados,"
    "arquivada,arquivadas,archiviato,archiviati,gearchiveerd,arkiverat,arkiverad,arkiverade,"
    "arkiveret,arkivert,arkistoitu,arkistoidut,zarchiwizowane,archivováno,archivované,archiválva,"
    "archivált,arhivate,arşivlendi,arşivlenmiş,arhivirano,αρχειοθετημένα,архивированные,в архиве,"
    "заархівовано,архівовані,архивирани,בארכיון,مؤرشفة,संग्रहित,เก็บถาวรแล้ว,đã lưu trữ,diarsipkan,"
    "アーカイブ済み,已归档,已封存,보관처리됨,보관됨,"
    // Starred
    "starred,markiert,suivis,messages suivis,destacados,destacats,com estrela,marcados com estrela,"
    "speciali,met ster,stjärnmärkt,stjärnmärkta,stjernemarkeret,stjernemerket,tähdellä merkityt,"
    "oznaczone gwiazdką,s hvězdičkou,s hviezdičkou,csillagozott,cu stea,yıldızlı,με αστέρι,"
    "помеченные,із зірочкою,със звезда,מסומן בכוכב,المميزة بنجمة,तारांकित,ติดดาว,có gắn dấu sao,"
    "berbintang,スター付き,已加星标,已加星號,별표편지함";

// These are Gmail's own labels. With another provider, a user may have chosen the name.
constexpr std::string_view kGmailLabelNames =
    "archived,recibidos,flagged,favoris,chat,chats,чат,чаты,チャット,聊天,채팅,geplant,planifié,"
    "en attente,programados,programmati,gepland,important,importants,wichtig,importante,"
    "importantes,importanti,belangrijk,viktigt,viktig,vigtig,vigtigt,vigtige,tärkeä,tärkeät,ważne,"
    "důležité,dôležité,fontos,önemli,važno,pomembno,svarbu,svarīgi,tähtis,σημαντικά,важное,важные,"
    "важливі,важливе,важно,חשוב,مهم,مهمة,महत्वपूर्ण,สำคัญ,"
    "quan trọng,penting,重要,重要邮件,重要郵件,중요,"
    "중요편지함";

// The first word of the label of a Gmail inbox tab, as in "Category Updates".
constexpr std::string_view kCategoryWords =
    "category,kategorie,catégorie,categoría,categoria,categorie,kategori,kategoria,kategória,"
    "kategorija,kategooria,luokka,κατηγορία,категория,категорія,категорија,קטגוריה,الفئة,فئة,श्रेणी,"
    "หมวดหมู่,danh mục,カテゴリ,类别,類別,카테고리";

// Exchange lists these over IMAP, although they hold no mail.
constexpr std::string_view kGroupwareFolderNames =
    "calendar,contacts,tasks,notes,journal,kalender,kontakte,aufgaben,notizen,calendrier,tâches,"
    "calendario,contactos,tareas,notas,diario,contatti,attività,note,calendário,contatos,tarefas,"
    "agenda,contactpersonen,taken,notities,logboek,календарь,контакты,задачи,заметки,予定表,連絡先,"
    "タスク,メモ,日历,联系人,任务,便笺";

// The only folder under [Gmail] that holds mail because of its content.
constexpr std::string_view kSpamFolderNames =
    "spam,junk,pourriel,correu brossa,skräppost,søppelpost,roskaposti,levélszemét,šlamštas,"
    "mēstules,rämpspost,neželjena pošta,vsiljena pošta,ανεπιθύμητα,спам,непожељне,ספאם,"
    "الرسائل غير المرغوب فيها,هرزنامه,स्पैम,จดหมายขยะ,สแปม,"
    "thư rác,迷惑メール,垃圾邮件,垃圾郵件,스팸함";

}  // namespace nnsim
